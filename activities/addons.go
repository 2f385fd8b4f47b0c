package activities

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// Applied is addons that are in the cluster, with what must roll out.
type Applied struct {
	Addons    state.Addons    `json:"addons"`
	Workloads []kube.Workload `json:"workloads"`
}

// ApplyAddons applies the cluster's addons, and removes those that were switched off.
func (a *Activities) ApplyAddons(ctx context.Context, in InCluster) (Applied, error) {
	c := in.Cluster
	d, err := distro.For(c.Spec.Kubernetes.Distribution)
	if err != nil {
		return Applied{}, err
	}
	wanted := addons.For(c, d.Traits())
	objects, err := a.render(ctx, c, wanted)
	if err != nil {
		return Applied{}, err
	}
	dropped, err := a.render(ctx, c, addons.Dropped(c, wanted))
	if err != nil {
		return Applied{}, err
	}
	return Applied{addons.Describe(c, wanted), append(kube.Workloads(objects), addons.DNS)}, a.inside(ctx, in, func(s *access.Session) error {
		if err := s.Apply(ctx, objects); err != nil {
			return err
		}
		return s.Delete(ctx, kube.Without(dropped, objects))
	})
}

func (a *Activities) render(ctx context.Context, c state.Cluster, chosen []addons.Addon) ([]*unstructured.Unstructured, error) {
	if len(chosen) == 0 {
		return nil, nil
	}
	token, err := a.key.Open(c.Settings.Token)
	if err != nil {
		return nil, err
	}
	manifests := map[string][]byte{}
	for _, addon := range chosen {
		if manifests[addon.Name], _, err = a.cache.Fetch(ctx, c.Pins.Addons[addon.Name]); err != nil {
			return nil, err
		}
	}
	return addons.Render(c, chosen, manifests, token)
}

// Rollouts are workloads to wait for.
type Rollouts struct {
	InCluster
	Workloads []kube.Workload `json:"workloads"`
}

// AwaitRollouts waits until the workloads run.
func (a *Activities) AwaitRollouts(ctx context.Context, in Rollouts) error {
	return explainStall(a.inside(ctx, in.InCluster, func(s *access.Session) error { return s.AwaitRollouts(ctx, in.Workloads) }))
}

// AwaitDaemons waits until the addons' pods run on new nodes.
func (a *Activities) AwaitDaemons(ctx context.Context, in Nodes) error {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return err
	}
	objects, err := a.render(ctx, in.Cluster, addons.For(in.Cluster, d.Traits()))
	if err != nil {
		return err
	}
	return explainStall(a.inside(ctx, in.InCluster, func(s *access.Session) error {
		return s.AwaitDaemons(ctx, kube.Workloads(objects), state.Names(in.Nodes))
	}))
}

func explainStall(err error) error {
	if errors.Is(err, timing.ErrDeadline) {
		return fault.Permanentf("Look at its pods with kubectl; --keep-on-failure keeps a new cluster for that. Often a node cannot pull an image.", "%w", err)
	}
	return err
}
