package activities

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/survey"
	"github.com/slipway/slipway/internal/timing"
)

// bootstrapTokenLifetime is kubeadm's own default. It covers a worker that sleeps between the grant and the join.
const bootstrapTokenLifetime = 24 * time.Hour

// OpenJoin readies a living cluster for new nodes, and returns a control plane that they can join through.
func (a *Activities) OpenJoin(ctx context.Context, in InCluster) (via state.Node, err error) {
	c := in.Cluster
	d, err := distro.For(c.Spec.Kubernetes.Distribution)
	if err != nil {
		return via, err
	}
	err = a.inside(ctx, in, func(s *access.Session) error {
		if via = s.Via; !d.Traits().JoinsByKubeadm {
			return nil
		}
		token, err := a.key.Open(c.Keys.WorkerToken)
		if err != nil {
			return err
		}
		return errors.Join(s.AllowBootstrapToken(ctx, token, bootstrapTokenLifetime), s.SetKubeadmVersion(ctx, c.Pins.Release))
	})
	return via, err
}

// AwaitJoined waits for a control plane's own API, or for a worker to register.
func (a *Activities) AwaitJoined(ctx context.Context, in Admission) error {
	if in.Node.IsControlPlane() {
		return a.AwaitAPI(ctx, in.OnNode)
	}
	return a.blameNode(ctx, in.OnNode, a.through(ctx, in.Cluster, in.Via, func(s *access.Session) error { return s.AwaitRegistered(ctx, in.Node.Name) }))
}

// AwaitReady waits until the node takes pods, and labels it.
func (a *Activities) AwaitReady(ctx context.Context, in Admission) error {
	return a.blameNode(ctx, in.OnNode, a.through(ctx, in.Cluster, in.Via, func(s *access.Session) error {
		if err := s.AwaitReady(ctx, in.Node.Name, in.Node.ServerID); err != nil {
			return err
		}
		return s.Mark(ctx, in.Node.Name, in.Marks.Labels, survey.Taints(in.Marks))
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
	advice := inspectAdvice
	if in.Node.Phase == state.Ready {
		advice = lookAdvice
	}
	return fault.BadNodef(advice, "%w\n%s", err, log)
}

func (a *Activities) nodeLog(ctx context.Context, in OnNode) (string, error) {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return "", err
	}
	return a.query(ctx, in, nodeos.Log(d.Unit(in.Node)))
}

// AwaitAPI waits for a control plane's own API.
func (a *Activities) AwaitAPI(ctx context.Context, in OnNode) error {
	return a.blameNode(ctx, in, a.through(ctx, in.Cluster, in.Node, func(s *access.Session) error { return s.AwaitAPI(ctx) }))
}

// CheckAPI fails if no control plane answers.
func (a *Activities) CheckAPI(ctx context.Context, in InCluster) error {
	return a.inside(ctx, in, func(*access.Session) error { return nil })
}
