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
	// Infra is the record's, less what is gone.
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

// Inspect reads the cluster's resources. It refuses a cluster that another engine is in charge of.
func (c Cluster) Inspect(ctx context.Context, desired state.Cluster, nodes []state.Node, owner string) (Inspection, error) {
	has, err := c.holdings(ctx, desired.Infra, nodes)
	if err != nil {
		return Inspection{}, err
	}
	if err := c.checkOwner(has.networks, owner); err != nil {
		return Inspection{}, err
	}
	i := &inspector{Cluster: c, desired: desired}
	i.Infra = state.Infra{Firewalls: map[spec.Role]int64{}, PlacementGroups: map[string]int64{}}
	i.inspectNetwork(has.networks, owner)
	i.inspectKeys(has.keys)
	i.inspectPlacementGroups(has.groups)
	i.inspectLoadBalancers(has.balancers)
	kept := i.inspectServers(has.servers, nodes)
	for _, role := range []spec.Role{spec.ControlPlane, spec.Worker} {
		i.inspectFirewall(has.firewalls, role, kept[role])
	}
	return i.Inspection, nil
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

func (i *inspector) inspectKeys(keys []*hcloud.SSHKey) {
	for _, key := range keys {
		if key.ID == i.desired.Infra.SSHKeyID {
			i.Infra.SSHKeyID = key.ID
		}
		i.checkLabels(Resource{Kind: SSHKey, ID: key.ID, Name: key.Name, labels: key.Labels}, i.labels())
	}
}

func (i *inspector) inspectPlacementGroups(groups []*hcloud.PlacementGroup) {
	for _, group := range groups {
		for name, id := range i.desired.Infra.PlacementGroups {
			if group.ID == id {
				i.Infra.PlacementGroups[name] = id
			}
		}
		i.checkLabels(Resource{Kind: PlacementGroup, ID: group.ID, Name: group.Name, labels: group.Labels}, i.labels())
	}
}

func (i *inspector) inspectLoadBalancers(balancers []*hcloud.LoadBalancer) {
	recorded := i.desired.Infra.LoadBalancer
	for _, lb := range balancers {
		i.LoadBalancers = append(i.LoadBalancers, lb.Location.Name)
		if lb.ID == recorded.ID {
			i.Infra.LoadBalancer = recorded
			i.checkLoadBalancer(lb)
		} else {
			i.Unused = append(i.Unused, loadBalancerResource(lb))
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
