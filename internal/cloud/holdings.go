package cloud

import (
	"context"
	"maps"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/state"
)

// holdings are the resources that carry a cluster's ID, or are on its record.
type holdings struct {
	servers   []*hcloud.Server
	networks  []*hcloud.Network
	firewalls []*hcloud.Firewall
	balancers []*hcloud.LoadBalancer
	keys      []*hcloud.SSHKey
	groups    []*hcloud.PlacementGroup
}

func (c Cluster) holdings(ctx context.Context, infra state.Infra, nodes []state.Node) (has holdings, err error) {
	ours, api := selecting(c.selector()), c.api
	err = together(
		gather(ctx, &has.servers, Server, &api.Server, hcloud.ServerListOpts{ListOpts: ours},
			func(r *hcloud.Server) int64 { return r.ID }, each(nodes, func(n state.Node) int64 { return n.ServerID })...),
		gather(ctx, &has.networks, Network, &api.Network, hcloud.NetworkListOpts{ListOpts: ours},
			func(r *hcloud.Network) int64 { return r.ID }, infra.NetworkID),
		gather(ctx, &has.firewalls, Firewall, &api.Firewall, hcloud.FirewallListOpts{ListOpts: ours},
			func(r *hcloud.Firewall) int64 { return r.ID }, slices.Collect(maps.Values(infra.Firewalls))...),
		gather(ctx, &has.balancers, LoadBalancer, &api.LoadBalancer, hcloud.LoadBalancerListOpts{ListOpts: ours},
			func(r *hcloud.LoadBalancer) int64 { return r.ID }, infra.LoadBalancer.ID),
		gather(ctx, &has.keys, SSHKey, &api.SSHKey, hcloud.SSHKeyListOpts{ListOpts: ours},
			func(r *hcloud.SSHKey) int64 { return r.ID }, infra.SSHKeyID),
		gather(ctx, &has.groups, PlacementGroup, &api.PlacementGroup, hcloud.PlacementGroupListOpts{ListOpts: ours},
			func(r *hcloud.PlacementGroup) int64 { return r.ID }, slices.Collect(maps.Values(infra.PlacementGroups))...),
	)
	has.servers = slices.DeleteFunc(has.servers, func(s *hcloud.Server) bool { return s.Status == hcloud.ServerStatusDeleting })
	return has, err
}

type collection[R, Opts any] interface {
	AllWithOpts(context.Context, Opts) ([]*R, error)
	GetByID(context.Context, int64) (*R, *hcloud.Response, error)
}

// gather lists a kind, and then asks by ID for what is on record and was not listed:
// a resource that has lost its labels, or slipped between two pages, is not gone.
func gather[R, Opts any](ctx context.Context, into *[]*R, kind Kind, api collection[R, Opts], opts Opts, idOf func(*R) int64, recorded ...int64) func() error {
	return func() (err error) {
		if *into, err = api.AllWithOpts(ctx, opts); err != nil {
			return explain(err, "list %ss", kind)
		}
		listed := each(*into, idOf)
		for _, id := range recorded {
			if id == 0 || slices.Contains(listed, id) {
				continue
			}
			if found, _, err := api.GetByID(ctx, id); err != nil {
				return explain(err, "look for %s %d", kind, id)
			} else if found != nil {
				*into = append(*into, found)
			}
		}
		return nil
	}
}
