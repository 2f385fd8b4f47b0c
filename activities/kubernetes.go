package activities

import (
	"context"
	"errors"

	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// AwaitJoined waits for a control plane's own API, or for a worker to register.
func (a *Activities) AwaitJoined(ctx context.Context, in Admission) error {
	if in.Node.IsControlPlane() {
		return a.blameNode(ctx, in.OnNode, a.withKube(in.Cluster, in.Node, func(api *kube.Client) error { return api.AwaitAPI(ctx) }))
	}
	return a.blameNode(ctx, in.OnNode, a.withKube(in.Cluster, in.Via, func(api *kube.Client) error { return api.AwaitRegistered(ctx, in.Node.Name) }))
}

// AwaitReady waits until the node takes pods.
func (a *Activities) AwaitReady(ctx context.Context, in Admission) error {
	return a.blameNode(ctx, in.OnNode, a.withKube(in.Cluster, in.Via, func(api *kube.Client) error {
		return api.AwaitReady(ctx, in.Node.Name, in.Node.ServerID)
	}))
}

// blameNode turns a wait that ran out into the node's fault, with the end of its log.
func (a *Activities) blameNode(ctx context.Context, in OnNode, err error) error {
	if !errors.Is(err, timing.ErrDeadline) {
		return err
	}
	log, logErr := a.nodeLog(ctx, in)
	if logErr != nil {
		log = "its log cannot be read: " + logErr.Error()
	}
	return fault.BadNodef(inspectAdvice, "%w\n%s", err, log)
}

func (a *Activities) nodeLog(ctx context.Context, in OnNode) (string, error) {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return "", err
	}
	login, err := a.login(in.Cluster, in.Node)
	if err != nil {
		return "", err
	}
	host, err := remote.Dial(ctx, login.Target)
	if err != nil {
		return "", err
	}
	defer host.Close()
	return host.Query(ctx, nodeos.Log(d.Unit(in.Node)))
}

// ForgetNode deletes a Node whose server is gone. k3s would otherwise refuse the next server of that name.
func (a *Activities) ForgetNode(ctx context.Context, in Admission) error {
	return a.withKube(in.Cluster, in.Via, func(api *kube.Client) error { return api.DeleteNode(ctx, in.Node.Name) })
}

// ApplyAddons applies the addons through a control plane, and returns what must roll out.
func (a *Activities) ApplyAddons(ctx context.Context, via OnNode) ([]kube.Workload, error) {
	c := via.Cluster
	d, err := distro.For(c.Spec.Kubernetes.Distribution)
	if err != nil {
		return nil, err
	}
	wanted, manifests := addons.For(c, d.Traits()), map[string][]byte{}
	for _, addon := range wanted {
		if manifests[addon.Name], _, err = a.Cache.Fetch(ctx, c.Pins.Addons[addon.Name]); err != nil {
			return nil, err
		}
	}
	token, err := a.Key.Open(c.Settings.Token)
	if err != nil {
		return nil, err
	}
	objects, err := addons.Render(c, wanted, manifests, token)
	if err != nil {
		return nil, err
	}
	return append(kube.Workloads(objects), addons.DNS), a.withKube(c, via.Node, func(api *kube.Client) error { return api.Apply(ctx, objects) })
}

// Rollouts are workloads to wait for.
type Rollouts struct {
	Cluster   state.Cluster   `json:"cluster"`
	Via       state.Node      `json:"via"`
	Workloads []kube.Workload `json:"workloads"`
}

// AwaitRollouts waits until the workloads run.
func (a *Activities) AwaitRollouts(ctx context.Context, in Rollouts) error {
	err := a.withKube(in.Cluster, in.Via, func(api *kube.Client) error { return api.AwaitRollouts(ctx, in.Workloads) })
	if errors.Is(err, timing.ErrDeadline) {
		return fault.Permanentf("Create with --keep-on-failure, then look at its pods with `slipway kubeconfig` and kubectl. Often a node cannot pull an image.", "%w", err)
	}
	return err
}
