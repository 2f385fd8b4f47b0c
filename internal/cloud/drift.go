package cloud

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Drift is a way in which a resource differs from the desired state, and can be put right in place.
type Drift struct {
	Resource Resource
	// Remedy says what mend does.
	Remedy string
	mend   func(context.Context) error
	// inert drift cannot keep a node from answering.
	inert bool
}

// MayRevive reports whether mending could bring back a cluster that does not answer.
func (in Inspection) MayRevive() bool {
	return slices.ContainsFunc(in.Drift, func(d Drift) bool { return !d.inert })
}

// Marks is the part of the inspection that concerns only labels, names and protection.
func (in Inspection) Marks() Inspection {
	in.Drift = slices.DeleteFunc(slices.Clone(in.Drift), func(d Drift) bool { return !d.inert })
	return in
}

// Mend puts the drift right: resources side by side, and each one's in order.
func (in Inspection) Mend(ctx context.Context) error {
	byResource := map[string][]Drift{}
	for _, d := range in.Drift {
		byResource[d.Resource.String()] = append(byResource[d.Resource.String()], d)
	}
	return together(each(slices.Collect(maps.Values(byResource)), func(drift []Drift) func() error {
		return func() error {
			for _, d := range drift {
				if err := d.mend(ctx); err != nil {
					return explain(err, "%s: %s", d.Resource, d.Remedy)
				}
			}
			return nil
		}
	})...)
}

func (i *inspector) found(r Resource, remedy string, mend func(context.Context) error) {
	i.Drift = append(i.Drift, Drift{Resource: r, Remedy: remedy, mend: mend})
}

func (i *inspector) foundInert(r Resource, remedy string, mend func(context.Context) error) {
	i.Drift = append(i.Drift, Drift{Resource: r, Remedy: remedy, mend: mend, inert: true})
}

// foundAction is for a remedy that starts an action.
func (i *inspector) foundAction(r Resource, remedy string, request func(context.Context) (*hcloud.Action, *hcloud.Response, error)) {
	i.found(r, remedy, func(ctx context.Context) error {
		return i.act(ctx, func() (*hcloud.Action, error) { return started(request(ctx)) })
	})
}

// checkMarks keeps the label of slipway's protection on for as long as the protection is.
func (i *inspector) checkMarks(r Resource, labels map[string]string) {
	if !i.protect && r.protectedBySlipway() {
		i.foundInert(r, "lift the protection", func(ctx context.Context) error { return i.setProtection(ctx, r, false) })
	}
	i.checkLabels(r, labels)
	if i.protect && !r.protected {
		i.foundInert(r, "protect it", func(ctx context.Context) error { return i.setProtection(ctx, r, true) })
	}
}

func (i *inspector) checkLabels(r Resource, labels map[string]string) {
	var edits []string
	for key, value := range labels {
		if old, has := r.labels[key]; !has || old != value {
			edits = append(edits, "+"+key+"="+value)
		}
	}
	for key := range r.labels {
		if _, wanted := labels[key]; !wanted {
			edits = append(edits, "-"+key)
		}
	}
	if len(edits) > 0 {
		slices.Sort(edits)
		i.foundInert(r, "labels "+strings.Join(edits, " "), func(ctx context.Context) error { return i.relabel(ctx, r, labels) })
	}
}

func (i *inspector) checkServer(server *hcloud.Server, node state.Node) {
	r, network := serverResource(server), &hcloud.Network{ID: i.Infra.NetworkID}
	i.checkMarks(r, i.serverLabels(i.desired, node))
	if server.Name != node.Name {
		i.foundInert(r, "name it "+node.Name+" again", func(ctx context.Context) error {
			_, _, err := i.api.Server.Update(ctx, server, hcloud.ServerUpdateOpts{Name: node.Name})
			return err
		})
	}
	if server.PrivateNetFor(network) == nil {
		i.foundAction(r, "attach it to the network", func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
			return i.api.Server.AttachToNetwork(ctx, server, hcloud.ServerAttachToNetworkOpts{Network: network, IP: net.ParseIP(node.PrivateIPv4)})
		})
	}
	if server.Status == hcloud.ServerStatusOff && node.IsMember() {
		i.found(r, "power it on", func(ctx context.Context) error { return i.powerOn(ctx, server) })
	}
}

func (i *inspector) checkFirewall(firewall *hcloud.Firewall, role spec.Role, servers []*hcloud.Server) {
	r := Resource{Kind: Firewall, ID: firewall.ID, Name: firewall.Name, labels: firewall.Labels}
	i.checkLabels(r, i.labels())
	if rules := firewallRules(role); !slices.Equal(describeRules(firewall.Rules), describeRules(rules)) {
		i.found(r, "put its rules back", func(ctx context.Context) error {
			actions, _, err := i.api.Firewall.SetRules(ctx, firewall, hcloud.FirewallSetRulesOpts{Rules: rules})
			if err != nil {
				return err
			}
			return i.actions.wait(ctx, actions...)
		})
	}
	var names []string
	var exposed []hcloud.FirewallResource
	for _, server := range servers {
		if !slices.ContainsFunc(server.PublicNet.Firewalls, func(f *hcloud.ServerFirewallStatus) bool { return f.Firewall.ID == firewall.ID }) {
			names = append(names, server.Name)
			exposed = append(exposed, hcloud.FirewallResource{Type: hcloud.FirewallResourceTypeServer, Server: &hcloud.FirewallResourceServer{ID: server.ID}})
		}
	}
	if len(exposed) > 0 {
		i.found(r, "apply it to "+strings.Join(names, ", "), func(ctx context.Context) error {
			actions, _, err := i.api.Firewall.ApplyResources(ctx, firewall, exposed)
			if err != nil {
				return err
			}
			return i.actions.wait(ctx, actions...)
		})
	}
}

// describeRules lists what the rules admit, in a form that can be compared.
func describeRules(rules []hcloud.FirewallRule) []string {
	var admitted []string
	for _, rule := range rules {
		port := ""
		if rule.Port != nil {
			port = *rule.Port
		}
		for _, peer := range slices.Concat(rule.SourceIPs, rule.DestinationIPs) {
			admitted = append(admitted, fmt.Sprintf("%s %s %s %s", rule.Direction, rule.Protocol, port, peer.String()))
		}
	}
	slices.Sort(admitted)
	return admitted
}

func (i *inspector) checkLoadBalancer(lb *hcloud.LoadBalancer) {
	r, api, network := loadBalancerResource(lb), &i.api.LoadBalancer, &hcloud.Network{ID: i.Infra.NetworkID}
	i.checkMarks(r, i.labels())
	if lb.PrivateNetFor(network) == nil {
		address := net.ParseIP(i.Infra.LoadBalancer.PrivateIPv4)
		i.foundAction(r, "attach it to the network", func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
			return api.AttachToNetwork(ctx, lb, hcloud.LoadBalancerAttachToNetworkOpts{Network: network, IP: address})
		})
	}
	if !slices.ContainsFunc(lb.Targets, func(t hcloud.LoadBalancerTarget) bool {
		return t.LabelSelector != nil && t.LabelSelector.Selector == i.controlPlaneSelector()
	}) {
		i.foundAction(r, "target the control planes", func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
			return api.AddLabelSelectorTarget(ctx, lb, hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: i.controlPlaneSelector(), UsePrivateIP: new(true)})
		})
	}
	if at := slices.IndexFunc(lb.Services, func(s hcloud.LoadBalancerService) bool { return s.ListenPort == state.APIPort }); at >= 0 {
		s := lb.Services[at]
		if s.Protocol == hcloud.LoadBalancerServiceProtocolTCP && s.DestinationPort == state.APIPort && s.HealthCheck.Port == state.APIPort && !s.Proxyprotocol {
			return
		}
		i.foundAction(r, "remove its altered service", func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
			return api.DeleteService(ctx, lb, state.APIPort)
		})
	}
	i.foundAction(r, "add the API's service", func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
		return api.AddService(ctx, lb, apiService())
	})
}
