package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/state"
)

const badServerAdvice = "Hetzner could not deliver a working server. Try again later, or with another type or location."

// EnsureServer orders a node's server with its firewall and network, so both are there at first boot.
// A server whose disk will be overwritten stays off.
func (c Cluster) EnsureServer(ctx context.Context, cluster state.Cluster, node state.Node, userData string) (state.Server, error) {
	options := c.serverOptions(cluster, node, userData)
	var actions []*hcloud.Action
	server, adopted, err := ensure(ctx, c, order[hcloud.Server]{
		kind: Server, name: node.Name, find: c.api.Server.GetByName,
		labels: func(s *hcloud.Server) map[string]string { return s.Labels },
		create: func() (*hcloud.Server, error) {
			result, err := c.orderFirstInStock(ctx, options, cluster.Machine(node).Candidates(node))
			actions = append(result.NextActions, result.Action)
			return result.Server, err
		},
	})
	if err != nil {
		return state.Server{}, err
	}
	if adopted {
		err = c.settle(ctx, server)
	} else {
		err = c.actions.wait(ctx, actions...)
	}
	if err != nil {
		return state.Server{}, serverError(err, "create", node)
	}
	// The first answer was preliminary: it had no private address.
	if server, err = c.server(ctx, server.ID); err != nil {
		return state.Server{}, serverError(err, "read", node)
	}
	if len(server.PrivateNet) == 0 {
		return state.Server{}, fault.BadNodef(badServerAdvice, "server %s is not in the private network", node.Name)
	}
	return serverState(server), c.protectIfAsked(ctx, serverResource(server))
}

func (c Cluster) orderFirstInStock(ctx context.Context, options hcloud.ServerCreateOpts, offers []state.Offer) (result hcloud.ServerCreateResult, err error) {
	err = fault.Permanentf(stockAdvice, "none of its pool's types is sold in its locations")
	for _, offer := range offers {
		options.ServerType, options.Location = &hcloud.ServerType{Name: offer.Type}, &hcloud.Location{Name: offer.Location}
		if result, _, err = c.api.Server.Create(ctx, options); !cannotBeHad(err) {
			break
		}
	}
	return result, err
}

// cannotBeHad reports whether another type or location may do. One that is not sold there is refused as a bad server_type.
func cannotBeHad(err error) bool {
	refusal, _ := errors.AsType[hcloud.Error](err)
	details, _ := refusal.Details.(hcloud.ErrorDetailsInvalidInput)
	return hcloud.IsError(err, hcloud.ErrorCodeResourceUnavailable, hcloud.ErrorCodePlacementError) ||
		slices.ContainsFunc(details.Fields, func(f hcloud.ErrorDetailsInvalidInputField) bool {
			return f.Name == "server_type" || f.Name == "location"
		})
}

func (c Cluster) serverOptions(cluster state.Cluster, node state.Node, userData string) hcloud.ServerCreateOpts {
	machine, infra := cluster.Machine(node), cluster.Infra
	return hcloud.ServerCreateOpts{
		Name:             node.Name,
		Image:            &hcloud.Image{ID: machine.ImageID},
		SSHKeys:          []*hcloud.SSHKey{{ID: infra.SSHKeyID}},
		Networks:         []*hcloud.Network{{ID: infra.NetworkID}},
		Firewalls:        []*hcloud.ServerCreateFirewall{{Firewall: hcloud.Firewall{ID: infra.Firewalls[node.Role]}}},
		PlacementGroup:   &hcloud.PlacementGroup{ID: infra.PlacementGroups[node.PlacementGroup]},
		UserData:         userData,
		StartAfterCreate: new(machine.Disk == nil),
		Labels:           c.serverLabels(cluster, node),
	}
}

func (c Cluster) serverLabels(cluster state.Cluster, node state.Node) map[string]string {
	return c.labels(cluster.Pool(node).Labels, map[string]string{LabelPool: node.Pool, LabelRole: string(node.Role)})
}

func serverState(server *hcloud.Server) state.Server {
	return state.Server{ServerID: server.ID, Type: server.ServerType.Name, Location: server.Location.Name, Addresses: serverAddresses(server)}
}

func serverAddresses(server *hcloud.Server) state.Addresses {
	addresses := state.Addresses{PublicIPv4: server.PublicNet.IPv4.IP.String()}
	if len(server.PrivateNet) > 0 {
		addresses.PrivateIPv4 = server.PrivateNet[0].IP.String()
	}
	// Hetzner reports a /64, of which the server takes the first address.
	if prefix, ok := netip.AddrFromSlice(server.PublicNet.IPv6.IP); ok {
		addresses.PublicIPv6 = prefix.Next().String()
	}
	return addresses
}

// BootRescue starts a server that is off in the rescue system.
func (c Cluster) BootRescue(ctx context.Context, node state.Node, sshKeyID int64) error {
	server := &hcloud.Server{ID: node.ServerID, Status: hcloud.ServerStatusOff}
	if c.Repeat {
		err := c.settle(ctx, server)
		if err == nil {
			server, err = c.server(ctx, server.ID)
		}
		if err != nil || server.Status != hcloud.ServerStatusOff {
			return serverError(err, "read", node)
		}
	}
	if !server.RescueEnabled {
		if err := c.act(ctx, func() (*hcloud.Action, error) {
			result, _, err := c.api.Server.EnableRescue(ctx, server, hcloud.ServerEnableRescueOpts{
				Type: hcloud.ServerRescueTypeLinux64, SSHKeys: []*hcloud.SSHKey{{ID: sshKeyID}},
			})
			return result.Action, err
		}); err != nil {
			return serverError(err, "enable rescue on", node)
		}
	}
	return serverError(c.powerOn(ctx, server), "power on", node)
}

func (c Cluster) powerOn(ctx context.Context, server *hcloud.Server) error {
	return c.act(ctx, func() (*hcloud.Action, error) { return started(c.api.Server.Poweron(ctx, server)) })
}

// leavingRole takes a control plane out of the load balancer, which finds its targets by role.
const leavingRole = "leaving"

// Unbalance stops the API's load balancer from sending callers to a control plane.
func (c Cluster) Unbalance(ctx context.Context, node state.Node) error {
	server, err := c.find(ctx, node)
	if err != nil || server == nil {
		return err
	}
	server.Labels[LabelRole] = leavingRole
	return explain(c.relabel(ctx, serverResource(server), server.Labels), "take %s out of the load balancer", node.Name)
}

// RemoveServer deletes a node's server, if it has one.
func (c Cluster) RemoveServer(ctx context.Context, node state.Node) error {
	server, err := c.find(ctx, node)
	if err != nil || server == nil {
		return err
	}
	return c.remove(ctx, serverResource(server))
}

// find goes by name if no ID is on record, since a create that failed may still have made a server.
func (c Cluster) find(ctx context.Context, node state.Node) (*hcloud.Server, error) {
	if node.ServerID != 0 {
		server, _, err := c.api.Server.GetByID(ctx, node.ServerID)
		return server, explain(err, "look for server %s", node.Name)
	}
	server, _, err := c.api.Server.GetByName(ctx, node.Name)
	if err != nil || server == nil || !c.owns(server.Labels) {
		return nil, explain(err, "look for server %s", node.Name)
	}
	return server, nil
}

var errServerGone = errors.New("it is gone")

func (c Cluster) server(ctx context.Context, id int64) (*hcloud.Server, error) {
	server, _, err := c.api.Server.GetByID(ctx, id)
	if err == nil && server == nil {
		return nil, errServerGone
	}
	return server, err
}

// settle waits for whatever an earlier attempt started on the server.
func (c Cluster) settle(ctx context.Context, server *hcloud.Server) error {
	actions, err := c.api.Server.Action.AllFor(ctx, server, running)
	if err != nil {
		return err
	}
	return c.actions.wait(ctx, actions...)
}

// serverError blames the server for what another server may not suffer.
func serverError(err error, verb string, node state.Node) error {
	_, actionFailed := errors.AsType[*actionError](err)
	if actionFailed || errors.Is(err, errServerGone) || hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		return fault.BadNodef(badServerAdvice, "%w", fmt.Errorf("%s server %s: %w", verb, node.Name, err))
	}
	return explain(err, "%s server %s", verb, node.Name)
}
