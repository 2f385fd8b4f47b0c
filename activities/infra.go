package activities

import (
	"context"

	"github.com/slipway/slipway/internal/preflight"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Preflight checks that the cluster can be made, and pins its downloads.
func (a *Activities) Preflight(ctx context.Context, c state.Cluster) (state.Pins, error) {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return state.Pins{}, err
	}
	return preflight.Run(ctx, c, hetzner, a.Cache)
}

// EnsureNetwork returns the ID of the private network.
func (a *Activities) EnsureNetwork(ctx context.Context, c state.Cluster) (int64, error) {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return 0, err
	}
	return hetzner.EnsureNetwork(ctx, c.Ranges, c.Pins.Zone, a.Key.Fingerprint())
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
	seed, err := a.Key.Open(c.Keys.SSHSeed)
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
