package cloud

import (
	"context"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/errgroup"
)

// Kind is a kind of Hetzner resource.
type Kind string

// The kinds that slipway or a cluster's controllers make.
const (
	Server         Kind = "server"
	LoadBalancer   Kind = "load balancer"
	Volume         Kind = "volume"
	PrimaryIP      Kind = "primary IP"
	Certificate    Kind = "certificate"
	Firewall       Kind = "firewall"
	PlacementGroup Kind = "placement group"
	SSHKey         Kind = "SSH key"
	Network        Kind = "network"
)

var (
	// madeKinds are those that slipway itself makes.
	madeKinds = []Kind{Server, LoadBalancer, Firewall, PlacementGroup, SSHKey, Network}
	// labelledKinds are those that can carry a cluster's ID.
	labelledKinds = slices.Concat(madeKinds, []Kind{Volume})
)

// Resource is something in a project.
type Resource struct {
	Kind Kind   `json:"kind"`
	ID   int64  `json:"id"`
	Name string `json:"name"`
	// Type is a server's or load balancer's type, or a primary IP's family.
	Type     string `json:"type,omitempty"`
	Location string `json:"location,omitempty"`
	SizeGB   int    `json:"sizeGB,omitempty"`

	labels    map[string]string
	protected bool
	// parts go with the resource, and are billed beside it.
	parts []Resource
	// volumes are those attached to a server.
	volumes []int64
}

func (r Resource) String() string { return fmt.Sprintf("%s %s (%d)", r.Kind, r.Name, r.ID) }

func selecting(selector string) hcloud.ListOpts {
	if selector == "" {
		panic("an empty selector would list the whole project")
	}
	return hcloud.ListOpts{LabelSelector: selector, PerPage: 50}
}

// list returns the resources of the kinds that match a label selector, in the order of the kinds.
func (p *Project) list(ctx context.Context, selector string, kinds ...Kind) ([]Resource, error) {
	lists := make([][]Resource, len(kinds))
	group, ctx := errgroup.WithContext(ctx)
	for i, kind := range kinds {
		group.Go(func() (err error) {
			lists[i], err = p.listKind(ctx, kind, selecting(selector))
			return explain(err, "list %ss", kind)
		})
	}
	err := group.Wait()
	return slices.Concat(lists...), err
}

func (p *Project) listKind(ctx context.Context, kind Kind, opts hcloud.ListOpts) ([]Resource, error) {
	named := func(id int64, name string, labels map[string]string) Resource {
		return Resource{Kind: kind, ID: id, Name: name, labels: labels}
	}
	switch kind {
	case Server:
		all, err := p.api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: opts})
		return each(all, serverResource), err
	case LoadBalancer:
		all, err := p.api.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: opts})
		return each(all, loadBalancerResource), err
	case Volume:
		all, err := p.api.Volume.AllWithOpts(ctx, hcloud.VolumeListOpts{ListOpts: opts})
		return each(all, volumeResource), err
	case Certificate:
		all, err := p.api.Certificate.AllWithOpts(ctx, hcloud.CertificateListOpts{ListOpts: opts})
		return each(all, func(r *hcloud.Certificate) Resource { return named(r.ID, r.Name, r.Labels) }), err
	case Firewall:
		all, err := p.api.Firewall.AllWithOpts(ctx, hcloud.FirewallListOpts{ListOpts: opts})
		return each(all, func(r *hcloud.Firewall) Resource { return named(r.ID, r.Name, r.Labels) }), err
	case PlacementGroup:
		all, err := p.api.PlacementGroup.AllWithOpts(ctx, hcloud.PlacementGroupListOpts{ListOpts: opts})
		return each(all, func(r *hcloud.PlacementGroup) Resource { return named(r.ID, r.Name, r.Labels) }), err
	case SSHKey:
		all, err := p.api.SSHKey.AllWithOpts(ctx, hcloud.SSHKeyListOpts{ListOpts: opts})
		return each(all, func(r *hcloud.SSHKey) Resource { return named(r.ID, r.Name, r.Labels) }), err
	case Network:
		all, err := p.api.Network.AllWithOpts(ctx, hcloud.NetworkListOpts{ListOpts: opts})
		return each(all, networkResource), err
	}
	return nil, fmt.Errorf("a %s is not found by label", kind)
}

// requestDelete asks Hetzner to delete a resource. Most kinds go at once, with no action.
func (p *Project) requestDelete(ctx context.Context, r Resource) (*hcloud.Action, error) {
	var err error
	switch r.Kind {
	case Server:
		result, _, err := p.api.Server.DeleteWithResult(ctx, &hcloud.Server{ID: r.ID})
		if err != nil {
			return nil, err
		}
		return result.Action, nil
	case LoadBalancer:
		result, _, err := p.api.LoadBalancer.DeleteWithResult(ctx, &hcloud.LoadBalancer{ID: r.ID})
		if err != nil {
			return nil, err
		}
		return result.Action, nil
	case Volume:
		_, err = p.api.Volume.Delete(ctx, &hcloud.Volume{ID: r.ID})
	case Certificate:
		_, err = p.api.Certificate.Delete(ctx, &hcloud.Certificate{ID: r.ID})
	case Firewall:
		_, err = p.api.Firewall.Delete(ctx, &hcloud.Firewall{ID: r.ID})
	case PlacementGroup:
		_, err = p.api.PlacementGroup.Delete(ctx, &hcloud.PlacementGroup{ID: r.ID})
	case SSHKey:
		_, err = p.api.SSHKey.Delete(ctx, &hcloud.SSHKey{ID: r.ID})
	case Network:
		_, err = p.api.Network.Delete(ctx, &hcloud.Network{ID: r.ID})
	default:
		err = fmt.Errorf("a %s is not deleted by itself", r.Kind)
	}
	return nil, err
}

func serverResource(s *hcloud.Server) Resource {
	r := Resource{Kind: Server, ID: s.ID, Name: s.Name, Type: s.ServerType.Name, Location: s.Location.Name, labels: s.Labels, protected: s.Protection.Delete}
	if ip := s.PublicNet.IPv4; !ip.IsUnspecified() {
		r.parts = []Resource{{Kind: PrimaryIP, ID: ip.ID, Name: ip.IP.String(), Type: "ipv4", Location: r.Location}}
	}
	r.volumes = each(s.Volumes, func(v *hcloud.Volume) int64 { return v.ID })
	return r
}

func loadBalancerResource(lb *hcloud.LoadBalancer) Resource {
	return Resource{
		Kind: LoadBalancer, ID: lb.ID, Name: lb.Name, Type: lb.LoadBalancerType.Name, Location: lb.Location.Name,
		labels: lb.Labels, protected: lb.Protection.Delete,
	}
}

func networkResource(n *hcloud.Network) Resource {
	return Resource{Kind: Network, ID: n.ID, Name: n.Name, labels: n.Labels, protected: n.Protection.Delete}
}

func volumeResource(v *hcloud.Volume) Resource {
	return Resource{Kind: Volume, ID: v.ID, Name: v.Name, Location: v.Location.Name, SizeGB: v.Size, labels: v.Labels}
}

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
