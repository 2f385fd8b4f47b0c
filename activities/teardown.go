package activities

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/state"
)

// CheckOwner refuses a cluster that another engine is in charge of.
func (a *Activities) CheckOwner(ctx context.Context, c state.Cluster) error {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return err
	}
	return hetzner.CheckOwner(ctx, a.Key.Fingerprint())
}

// Survey is a cluster that is about to lose its servers.
type Survey struct {
	Cluster       state.Cluster `json:"cluster"`
	ControlPlanes []state.Node  `json:"controlPlanes,omitempty"`
}

// ReadLinks finds what the cluster made for itself. Hetzner's answer is enough for all but a half-made
// load balancer, so dead control planes are no error.
func (a *Activities) ReadLinks(ctx context.Context, in Survey) (cloud.Links, error) {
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

// askForServices takes the first answer from any control plane.
func (a *Activities) askForServices(ctx context.Context, in Survey) []string {
	ctx, cancel := context.WithTimeout(ctx, in.Cluster.Settings.Timing().Survey)
	defer cancel()
	type answer struct {
		uids []string
		err  error
	}
	answers := make(chan answer, len(in.ControlPlanes))
	for _, node := range in.ControlPlanes {
		go func() {
			var uids []string
			err := a.withKube(in.Cluster, node, func(api *kube.Client) (err error) { uids, err = api.LoadBalancerServices(ctx); return err })
			answers <- answer{uids, err}
		}()
	}
	for range in.ControlPlanes {
		if answer := <-answers; answer.err == nil {
			return answer.uids
		}
	}
	return nil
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
