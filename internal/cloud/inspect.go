package cloud

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Inspection is a cluster as Hetzner has it, held against the desired state.
type Inspection struct {
	// Infra is the record's, less what is gone or in the wrong place.
	Infra state.Infra
	// Gone names the nodes whose server is no more.
	Gone []string
	// Strays are the servers with the cluster's ID that no node on record has.
	Strays []state.Node
	// Members counts all that is in the network.
	Members int
	// Servers and LoadBalancers are what is billed now; the latter by location.
	Servers       []state.Offer
	LoadBalancers []string
	// Unused are load balancers that the record has no place for.
	Unused []Resource
	Drift  []Drift
}

// holdings are the resources that carry a cluster's ID.
type holdings struct {
	servers   []*hcloud.Server
	networks  []*hcloud.Network
	firewalls []*hcloud.Firewall
	balancers []*hcloud.LoadBalancer
	// plain are those with nothing to inspect but their labels.
	plain []Resource
}

// Inspect reads the cluster's resources. It refuses a cluster that another engine is in charge of.
func (c Cluster) Inspect(ctx context.Context, desired state.Cluster, nodes []state.Node, owner string) (Inspection, error) {
	has, err := c.holdings(ctx, nodes)
	if err != nil {
		return Inspection{}, err
	}
	if err := c.checkOwner(has.networks, owner); err != nil {
		return Inspection{}, err
	}
	i := &inspector{Cluster: c, desired: desired}
	i.Infra = state.Infra{Firewalls: map[spec.Role]int64{}, PlacementGroups: map[string]int64{}}
	i.inspectNetwork(has.networks, owner)
	i.inspectPlain(has.plain)
	i.inspectLoadBalancers(has.balancers)
	kept := i.inspectServers(has.servers, nodes)
	for _, role := range []spec.Role{spec.ControlPlane, spec.Worker} {
		i.inspectFirewall(has.firewalls, role, kept[role])
	}
	return i.Inspection, nil
}

func (c Cluster) holdings(ctx context.Context, nodes []state.Node) (has holdings, err error) {
	ours := selecting(c.selector())
	if err := together(
		func() (err error) { has.networks, err = c.networks(ctx); return err },
		func() (err error) { has.plain, err = c.list(ctx, c.selector(), SSHKey, PlacementGroup); return err },
		func() (err error) {
			has.servers, err = c.api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: ours})
			return explain(err, "list servers")
		},
		func() (err error) {
			has.firewalls, err = c.api.Firewall.AllWithOpts(ctx, hcloud.FirewallListOpts{ListOpts: ours})
			return explain(err, "list firewalls")
		},
		func() (err error) {
			has.balancers, err = c.api.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: ours})
			return explain(err, "list load balancers")
		},
	); err != nil {
		return has, err
	}
	// A server that has lost its labels, or slipped between two pages, is not gone.
	for _, node := range nodes {
		if node.ServerID == 0 || slices.ContainsFunc(has.servers, func(s *hcloud.Server) bool { return s.ID == node.ServerID }) {
			continue
		}
		if server, err := c.find(ctx, node); err != nil {
			return has, err
		} else if server != nil {
			has.servers = append(has.servers, server)
		}
	}
	has.servers = slices.DeleteFunc(has.servers, func(s *hcloud.Server) bool { return s.Status == hcloud.ServerStatusDeleting })
	return has, nil
}

type inspector struct {
	Cluster
	desired state.Cluster
	Inspection
}

func (i *inspector) inspectNetwork(networks []*hcloud.Network, owner string) {
	for _, network := range networks {
		if network.ID == i.desired.Infra.NetworkID {
			i.Infra.NetworkID, i.Members = network.ID, len(network.Servers)+len(network.LoadBalancers)
			i.checkMarks(networkResource(network), i.labels(map[string]string{LabelOwner: owner}))
		}
	}
}

func (i *inspector) inspectPlain(resources []Resource) {
	recorded := i.desired.Infra
	for _, r := range resources {
		if r.Kind == SSHKey && r.ID == recorded.SSHKeyID {
			i.Infra.SSHKeyID = r.ID
		}
		for name, id := range recorded.PlacementGroups {
			if r.Kind == PlacementGroup && r.ID == id {
				i.Infra.PlacementGroups[name] = id
			}
		}
		i.checkLabels(r, i.labels())
	}
}

func (i *inspector) inspectLoadBalancers(balancers []*hcloud.LoadBalancer) {
	recorded, file := i.desired.Infra.LoadBalancer, i.desired.Spec
	for _, lb := range balancers {
		i.LoadBalancers = append(i.LoadBalancers, lb.Location.Name)
		switch {
		case lb.ID != recorded.ID:
			i.Unused = append(i.Unused, loadBalancerResource(lb))
		case lb.Location.Name == file.Location || !file.HasLoadBalancer():
			i.Infra.LoadBalancer = recorded
			i.checkLoadBalancer(lb)
		}
	}
}

// inspectServers returns those that stay, by role.
func (i *inspector) inspectServers(servers []*hcloud.Server, nodes []state.Node) map[spec.Role][]*hcloud.Server {
	for _, server := range servers {
		i.Servers = append(i.Servers, serverState(server).Offer)
	}
	kept := map[spec.Role][]*hcloud.Server{}
	for _, node := range nodes {
		at := slices.IndexFunc(servers, func(s *hcloud.Server) bool { return s.ID == node.ServerID || node.ServerID == 0 && s.Name == node.Name })
		if at < 0 {
			if node.ServerID != 0 {
				i.Gone = append(i.Gone, node.Name)
			}
			continue
		}
		if node.ServerID != 0 && node.Phase != state.Removing {
			kept[node.Role] = append(kept[node.Role], servers[at])
			i.checkServer(servers[at], node)
		}
		servers = slices.Delete(servers, at, at+1)
	}
	for _, server := range servers {
		role := spec.Worker
		if label := server.Labels[LabelRole]; label == string(spec.ControlPlane) || label == leavingRole {
			role = spec.ControlPlane
		}
		i.Strays = append(i.Strays, state.Node{Name: server.Name, Pool: server.Labels[LabelPool], Role: role, Phase: state.Ready, Server: serverState(server)})
	}
	return kept
}

func (i *inspector) inspectFirewall(firewalls []*hcloud.Firewall, role spec.Role, servers []*hcloud.Server) {
	for _, firewall := range firewalls {
		if firewall.ID == i.desired.Infra.Firewalls[role] {
			i.Infra.Firewalls[role] = firewall.ID
			i.checkFirewall(firewall, role, servers)
		}
	}
}
