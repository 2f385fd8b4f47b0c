package cloud

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/state"
)

// labelServiceUID is the only mark on what the cloud controller makes for a Service.
// Every cluster's controller uses it, so it proves nothing by itself.
const labelServiceUID = "hcloud-ccm/service-uid"

// Links tie to a cluster what does not carry its ID. They vanish with its servers, so they are read first.
type Links struct {
	// ServiceUIDs are those of its Services of type LoadBalancer.
	ServiceUIDs []string `json:"serviceUIDs,omitempty"`
	// Volumes are those attached to its servers.
	Volumes []int64 `json:"volumes,omitempty"`
}

// Links reads the links that Hetzner knows of.
func (c Cluster) Links(ctx context.Context) (Links, error) {
	var links Links
	var servers, balancers []Resource
	err := together(
		func() (err error) { servers, err = c.list(ctx, c.selector(), Server); return err },
		func() (err error) { balancers, err = c.controllerLoadBalancers(ctx, nil); return err })
	for _, server := range servers {
		links.Volumes = append(links.Volumes, server.volumes...)
	}
	links.ServiceUIDs = each(balancers, Resource.serviceUID)
	return links, err
}

func (r Resource) serviceUID() string { return r.labels[labelServiceUID] }

// controllerLoadBalancers returns those that the cluster's cloud controller made: the ones in its network,
// and the ones for these Services, which it may not have attached yet.
func (c Cluster) controllerLoadBalancers(ctx context.Context, serviceUIDs []string) ([]Resource, error) {
	var all []Resource
	var networks []*hcloud.Network
	err := together(
		func() (err error) { all, err = c.list(ctx, labelServiceUID, LoadBalancer); return err },
		func() (err error) { networks, err = c.networks(ctx); return err })
	attached := map[int64]bool{}
	for _, network := range networks {
		for _, lb := range network.LoadBalancers {
			attached[lb.ID] = true
		}
	}
	return slices.DeleteFunc(all, func(lb Resource) bool {
		return !attached[lb.ID] && !slices.Contains(serviceUIDs, lb.serviceUID())
	}), err
}

// RemoveControllerResources deletes the load balancers and certificates that the cluster made for its Services.
// Its servers must be gone, or the controller would make them again.
func (c Cluster) RemoveControllerResources(ctx context.Context, links Links) error {
	var balancers, certificates []Resource
	if err := together(
		func() (err error) { balancers, err = c.controllerLoadBalancers(ctx, links.ServiceUIDs); return err },
		func() (err error) { certificates, err = c.list(ctx, labelServiceUID, Certificate); return err },
	); err != nil {
		return err
	}
	if err := c.remove(ctx, balancers...); err != nil {
		return err
	}
	uids := slices.Concat(links.ServiceUIDs, each(balancers, Resource.serviceUID))
	return c.remove(ctx, slices.DeleteFunc(certificates, func(r Resource) bool { return !slices.Contains(uids, r.serviceUID()) })...)
}

// Remove deletes the cluster's resources of one kind.
func (c Cluster) Remove(ctx context.Context, kind Kind) error {
	if kind == Network {
		return c.removeNetwork(ctx)
	}
	resources, err := c.list(ctx, c.selector(), kind)
	if err != nil {
		return err
	}
	return c.remove(ctx, resources...)
}

// Prune deletes the cluster's load balancers, firewalls and placement groups that are not among these.
func (c Cluster) Prune(ctx context.Context, keep state.Infra) error {
	resources, err := c.list(ctx, c.selector(), LoadBalancer, Firewall, PlacementGroup)
	if err != nil {
		return err
	}
	kept := map[Kind][]int64{
		LoadBalancer:   {keep.LoadBalancer.ID},
		Firewall:       slices.Collect(maps.Values(keep.Firewalls)),
		PlacementGroup: slices.Collect(maps.Values(keep.PlacementGroups)),
	}
	return c.remove(ctx, slices.DeleteFunc(resources, func(r Resource) bool { return slices.Contains(kept[r.Kind], r.ID) })...)
}

// removeNetwork spares a network that is in use. Hetzner would delete it and cut off whatever is attached,
// and for a load balancer of the cloud controller it is the only link to the cluster.
func (c Cluster) removeNetwork(ctx context.Context) error {
	networks, err := c.networks(ctx)
	if err != nil {
		return err
	}
	for _, network := range networks {
		member, err := c.anyMember(ctx, network)
		if err != nil {
			return explain(err, "look into network %s", network.Name)
		}
		if member != nil {
			return fault.Permanentf("Delete it or detach it from the network.", "network %s stays, because %s is attached to it", network.Name, member)
		}
		if err := c.remove(ctx, networkResource(network)); err != nil {
			return err
		}
	}
	return nil
}

// anyMember reads each member, since a network goes on naming a server while that is being deleted.
func (c Cluster) anyMember(ctx context.Context, network *hcloud.Network) (*Resource, error) {
	for _, member := range network.LoadBalancers {
		if lb, _, err := c.api.LoadBalancer.GetByID(ctx, member.ID); err != nil {
			return nil, err
		} else if lb != nil {
			return new(loadBalancerResource(lb)), nil
		}
	}
	for _, member := range network.Servers {
		if server, _, err := c.api.Server.GetByID(ctx, member.ID); err != nil {
			return nil, err
		} else if server != nil && server.Status != hcloud.ServerStatusDeleting {
			return new(serverResource(server)), nil
		}
	}
	return nil, nil
}

// remove deletes the resources side by side. What is gone already counts as deleted.
func (p *Project) remove(ctx context.Context, resources ...Resource) error {
	return together(each(resources, func(r Resource) func() error {
		return func() error {
			var err error
			if r.protectedBySlipway() {
				err = p.setProtection(ctx, r, false)
			}
			if err == nil {
				err = p.act(ctx, func() (*hcloud.Action, error) { return p.requestDelete(ctx, r) })
			}
			if hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
				return nil
			}
			return explain(err, "delete %s", r)
		}
	})...)
}

// together runs every task to its end. It reports a passing error before a permanent one,
// so that what can still succeed is tried again.
func together(tasks ...func() error) error {
	errs := make([]error, len(tasks))
	var all sync.WaitGroup
	for i, task := range tasks {
		all.Go(func() { errs[i] = task() })
	}
	all.Wait()
	var first error
	for _, err := range errs {
		if _, permanent := errors.AsType[*fault.Error](err); err != nil && !permanent {
			return err
		}
		if first == nil {
			first = err
		}
	}
	return first
}
