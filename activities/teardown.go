package activities

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/state"
)

// CheckUnprotected refuses a cluster whose labels say that it is protected.
func (a *Activities) CheckUnprotected(ctx context.Context, c state.Cluster) error {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return err
	}
	return hetzner.CheckUnprotected(ctx)
}

// ReadLinks finds what the cluster made for itself. Hetzner's answer is enough for all but a half-made
// load balancer, so dead control planes are no error.
func (a *Activities) ReadLinks(ctx context.Context, in InCluster) (cloud.Links, error) {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return cloud.Links{}, err
	}
	var links cloud.Links
	var reads errgroup.Group
	reads.Go(func() (err error) { links, err = hetzner.Links(ctx); return err })
	services := a.askForServices(ctx, in)
	err = reads.Wait()
	links.ServiceUIDs = append(links.ServiceUIDs, services...)
	return links, err
}

func (a *Activities) askForServices(ctx context.Context, in InCluster) (uids []string) {
	ctx, cancel := context.WithTimeout(ctx, in.Cluster.Settings.Timing().Survey)
	defer cancel()
	_ = a.inside(ctx, in, func(s *access.Session) (err error) { uids, err = s.LoadBalancerServices(ctx); return err })
	return uids
}

// ExpireVolumes labels the cluster's volumes as expired.
func (a *Activities) ExpireVolumes(ctx context.Context, c state.Cluster) error {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return err
	}
	return hetzner.ExpireVolumes(ctx)
}

// Removal is one kind of a cluster's resources.
type Removal struct {
	Cluster state.Cluster `json:"cluster"`
	Kind    cloud.Kind    `json:"kind"`
}

// Remove deletes all of that kind that carry the cluster's ID.
func (a *Activities) Remove(ctx context.Context, in Removal) error {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return err
	}
	return hetzner.Remove(ctx, in.Kind)
}

// Linked is a cluster with its links.
type Linked struct {
	Cluster state.Cluster `json:"cluster"`
	Links   cloud.Links   `json:"links"`
}

// RemoveControllerResources deletes what the cloud controller made for the cluster's Services.
func (a *Activities) RemoveControllerResources(ctx context.Context, in Linked) error {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return err
	}
	return hetzner.RemoveControllerResources(ctx, in.Links)
}

// ListResources returns all that the cluster has at Hetzner.
func (a *Activities) ListResources(ctx context.Context, in Linked) ([]cloud.Resource, error) {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return nil, err
	}
	return hetzner.Resources(ctx, in.Links)
}
