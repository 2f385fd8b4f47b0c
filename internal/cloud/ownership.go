package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/fault"
)

// ErrDeposed is in the chain of an error that means that the cluster is no longer this engine's to change.
var ErrDeposed = errors.New("another engine is in charge of the cluster")

// Claim puts an engine in charge.
func (c Cluster) Claim(ctx context.Context, owner string) error {
	networks, err := c.networks(ctx)
	if err != nil {
		return err
	}
	if len(networks) == 0 {
		return fault.Permanentf("Use a token of the cluster's own project.", "the project has no network of cluster %s", c.Name)
	}
	networks[0].Labels[LabelOwner] = owner
	return explain(c.relabel(ctx, networkResource(networks[0]), networks[0].Labels), "take charge of the cluster")
}

// CheckOwner refuses a cluster that another engine has taken charge of.
func (c Cluster) CheckOwner(ctx context.Context, owner string) error {
	networks, err := c.networks(ctx)
	if err != nil {
		return err
	}
	return c.checkOwner(networks, owner)
}

func (c Cluster) checkOwner(networks []*hcloud.Network, owner string) error {
	for _, network := range networks {
		if other, named := network.Labels[LabelOwner]; named && other != owner {
			return fault.Permanentf("Run the command there. `slipway recover "+c.Name+"` takes the cluster back, and `slipway state forget "+c.Name+"` drops this engine's record.",
				"%w: %q, not this one (%s)", ErrDeposed, other, owner)
		}
	}
	return nil
}

// CheckToken refuses a token that cannot change the cluster. Hetzner does not say whose a token is,
// so it writes to one of the cluster's resources the labels that this has.
func (c Cluster) CheckToken(ctx context.Context) error {
	resources, err := c.list(ctx, c.selector(), Network, Firewall, PlacementGroup, SSHKey, LoadBalancer, Server)
	if err != nil {
		return err
	}
	if len(resources) == 0 {
		return fault.Permanentf("Make the token in the cluster's own project.", "the token is for another project, which has nothing of cluster %s", c.Name)
	}
	return explain(c.relabel(ctx, resources[0], resources[0].labels), "try the token")
}

// CheckUnprotected refuses to go on while the cluster's labels say that it is protected.
func (c Cluster) CheckUnprotected(ctx context.Context) error {
	resources, err := c.list(ctx, c.selector(), Network, LoadBalancer, Server)
	if i := slices.IndexFunc(resources, Resource.protectedBySlipway); i >= 0 {
		return fault.Permanentf("Apply its file without `protect`. If its engine is gone, lift the protection of its servers, load balancer and network in the Hetzner Console.",
			"the cluster is protected, as %s shows", resources[i])
	}
	return err
}

func (r Resource) protectedBySlipway() bool { return r.protected && r.labels[LabelProtect] != "" }

func (c Cluster) protectIfAsked(ctx context.Context, r Resource) error {
	if !c.protect || r.protected {
		return nil
	}
	return explain(c.setProtection(ctx, r, true), "protect %s", r)
}

func (p *Project) setProtection(ctx context.Context, r Resource, on bool) error {
	return p.act(ctx, func() (*hcloud.Action, error) {
		switch r.Kind {
		case Server:
			return started(p.api.Server.ChangeProtection(ctx, &hcloud.Server{ID: r.ID}, hcloud.ServerChangeProtectionOpts{Delete: &on, Rebuild: &on}))
		case LoadBalancer:
			return started(p.api.LoadBalancer.ChangeProtection(ctx, &hcloud.LoadBalancer{ID: r.ID}, hcloud.LoadBalancerChangeProtectionOpts{Delete: &on}))
		case Network:
			return started(p.api.Network.ChangeProtection(ctx, &hcloud.Network{ID: r.ID}, hcloud.NetworkChangeProtectionOpts{Delete: &on}))
		}
		return nil, fmt.Errorf("a %s has no protection", r.Kind)
	})
}

// relabel replaces all of a resource's labels.
func (p *Project) relabel(ctx context.Context, r Resource, labels map[string]string) (err error) {
	switch r.Kind {
	case Server:
		_, _, err = p.api.Server.Update(ctx, &hcloud.Server{ID: r.ID}, hcloud.ServerUpdateOpts{Labels: labels})
	case LoadBalancer:
		_, _, err = p.api.LoadBalancer.Update(ctx, &hcloud.LoadBalancer{ID: r.ID}, hcloud.LoadBalancerUpdateOpts{Labels: labels})
	case Firewall:
		_, _, err = p.api.Firewall.Update(ctx, &hcloud.Firewall{ID: r.ID}, hcloud.FirewallUpdateOpts{Labels: labels})
	case PlacementGroup:
		_, _, err = p.api.PlacementGroup.Update(ctx, &hcloud.PlacementGroup{ID: r.ID}, hcloud.PlacementGroupUpdateOpts{Labels: labels})
	case SSHKey:
		_, _, err = p.api.SSHKey.Update(ctx, &hcloud.SSHKey{ID: r.ID}, hcloud.SSHKeyUpdateOpts{Labels: labels})
	case Volume:
		_, _, err = p.api.Volume.Update(ctx, &hcloud.Volume{ID: r.ID}, hcloud.VolumeUpdateOpts{Labels: labels})
	case Network:
		_, _, err = p.api.Network.Update(ctx, &hcloud.Network{ID: r.ID}, hcloud.NetworkUpdateOpts{Labels: labels})
	default:
		err = fmt.Errorf("slipway does not label a %s", r.Kind)
	}
	return err
}
