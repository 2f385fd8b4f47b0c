package activities

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/timing"
)

// upkeep sets up what a node does by itself: its system's updates, and on a control plane, backups.
func (a *Activities) upkeep(in OnNode) (script.Script, error) {
	c := in.Cluster
	os, err := nodeos.For(in.Node.Family)
	if err != nil {
		return "", err
	}
	updates := os.AutoUpdate(c.Spec.AutoUpdates(c.Pool(in.Node)))
	if in.Node.IsWorker() {
		return updates, nil
	}
	d, err := distro.For(c.Spec.Kubernetes.Distribution)
	if err != nil {
		return "", err
	}
	bucket, err := backup.OpenBucket(a.key, c)
	return script.Join(updates, backup.Install(c.Spec.Backups, in.Node.Name, d.Snapshot(), bucket)), err
}

// ConfigureNode brings a node's own updates and backups into line with the cluster.
func (a *Activities) ConfigureNode(ctx context.Context, in Task) error {
	upkeep, err := a.upkeep(in.OnNode)
	if err != nil {
		return err
	}
	return a.work(ctx, in, "upkeep", upkeep)
}

// RebootHold says whose reboots are not waited for: those of the nodes that are given up, or with Seize, anyone's.
type RebootHold struct {
	InCluster
	GivenUp []string `json:"givenUp,omitempty"`
	Seize   bool     `json:"seize,omitempty"`
}

// HoldReboots keeps kured from taking any node down.
func (a *Activities) HoldReboots(ctx context.Context, in RebootHold) error {
	isGivenUp := func(node string) bool { return in.Seize || slices.Contains(in.GivenUp, node) }
	err := a.inside(ctx, in.InCluster, func(s *access.Session) error { return s.HoldReboots(ctx, isGivenUp, reporter(ctx)) })
	if errors.Is(err, timing.ErrDeadline) {
		return fault.Permanentf("Try again when that node is back, or swap it with `slipway replace`.", "%w", err)
	}
	return err
}

// ReleaseReboots undoes HoldReboots.
func (a *Activities) ReleaseReboots(ctx context.Context, in InCluster) error {
	return a.inside(ctx, in, func(s *access.Session) error { return s.ReleaseReboots(ctx) })
}
