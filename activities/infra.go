package activities

import (
	"context"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// EnsureNetwork returns the ID of the private network.
func (a *Activities) EnsureNetwork(ctx context.Context, c state.Cluster) (int64, error) {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return 0, err
	}
	return hetzner.EnsureNetwork(ctx, c.Ranges, c.Pins.Zone, c.Charge.Owner(a.key))
}

// Firewall names a role's firewall.
type Firewall struct {
	Cluster state.Cluster `json:"cluster"`
	Role    spec.Role     `json:"role"`
}

// EnsureFirewall returns the ID of a role's firewall.
func (a *Activities) EnsureFirewall(ctx context.Context, in Firewall) (int64, error) {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return 0, err
	}
	return hetzner.EnsureFirewall(ctx, in.Role)
}

// PlacementGroup names a placement group.
type PlacementGroup struct {
	Cluster state.Cluster `json:"cluster"`
	Name    string        `json:"name"`
}

// EnsurePlacementGroup returns the ID of a placement group.
func (a *Activities) EnsurePlacementGroup(ctx context.Context, in PlacementGroup) (int64, error) {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return 0, err
	}
	return hetzner.EnsurePlacementGroup(ctx, in.Name)
}

// EnsureSSHKey returns Hetzner's ID for the login key.
func (a *Activities) EnsureSSHKey(ctx context.Context, c state.Cluster) (int64, error) {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return 0, err
	}
	seed, err := a.key.Open(c.Keys.SSHSeed)
	if err != nil {
		return 0, err
	}
	return hetzner.EnsureSSHKey(ctx, state.LoginKey(seed).Public())
}

// EnsureLoadBalancer returns the API's load balancer.
func (a *Activities) EnsureLoadBalancer(ctx context.Context, c state.Cluster) (state.LoadBalancer, error) {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return state.LoadBalancer{}, err
	}
	return hetzner.EnsureLoadBalancer(ctx, c.Spec.Location, c.Infra.NetworkID)
}

// Layout is a cluster with all its nodes.
type Layout struct {
	Cluster state.Cluster `json:"cluster"`
	Nodes   []state.Node  `json:"nodes"`
	// OnlyMarks mends no more than labels, names and protection.
	OnlyMarks bool `json:"onlyMarks,omitempty"`
}

// Mend makes the cluster's resources at Hetzner as it says, and reports whether that may have revived it.
func (a *Activities) Mend(ctx context.Context, in Layout) (mayRevive bool, err error) {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return false, err
	}
	found, err := hetzner.Inspect(ctx, in.Cluster, in.Nodes, in.Cluster.Charge.Owner(a.key))
	if err != nil {
		return false, err
	}
	if in.OnlyMarks {
		found = found.Marks()
	}
	return found.MayRevive() || hetzner.Repeat, found.Mend(ctx)
}

// Prune deletes the shared resources that the cluster's Infra does not name.
func (a *Activities) Prune(ctx context.Context, c state.Cluster) error {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return err
	}
	return hetzner.Prune(ctx, c.Infra)
}

// CheckToken refuses a token that is not a read-write one of the cluster's project.
func (a *Activities) CheckToken(ctx context.Context, c state.Cluster) error {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return err
	}
	if err := hetzner.CheckOwner(ctx, c.Charge.Owner(a.key)); err != nil {
		return err
	}
	return hetzner.CheckToken(ctx)
}
