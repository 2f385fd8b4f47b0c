package activities

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// StillSilent gives control planes the time of a reboot, and names those that have not answered by then.
func (a *Activities) StillSilent(ctx context.Context, in InCluster) ([]string, error) {
	t, silent := in.Cluster.Settings.Timing(), in.ControlPlanes
	reporter(ctx)("an answer from " + strings.Join(state.Names(silent), ", "))
	_ = timing.Poll(ctx, t.Look, t.Busy, func() error {
		answers, err := a.askEach(ctx, in.Cluster, silent, func(state.Node) script.Script { return script.Command("true") })
		silent = slices.DeleteFunc(silent, func(n state.Node) bool { _, answered := answers[n.Name]; return answered })
		return err
	})
	return state.Names(silent), ctx.Err()
}

// Staging is a backup, and the control plane that will restore it.
type Staging struct {
	Task
	Backup string `json:"backup"`
}

// StageBackup puts the backup where a restore reads it, and checks that it is whole.
func (a *Activities) StageBackup(ctx context.Context, in Staging) error {
	bucket, err := backup.OpenBucket(a.key, in.Cluster)
	if err != nil {
		return err
	}
	err = a.work(ctx, in.Task, "stage-backup", backup.Stage(in.Backup, bucket))
	if exit, ok := errors.AsType[*remote.ExitError](err); ok && exit.Status == backup.ExitDamaged {
		return fault.Permanentf("Choose another of `slipway backups`.", "backup %s is damaged: it does not match its own checksum", in.Backup)
	}
	return err
}

// WipeControlPlane stops a control plane and puts its etcd data aside. The reboot ends its containers too.
func (a *Activities) WipeControlPlane(ctx context.Context, in Task) error {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return err
	}
	return a.reboot(ctx, in, "wipe", script.Join(d.Wipe(), remote.Forget(prepareJob, startJob)))
}

func (a *Activities) reboot(ctx context.Context, in Task, job string, first script.Script) error {
	if activity.GetInfo(ctx).Attempt > 1 {
		// An earlier attempt's reboot may be under way.
		_ = a.awaitReboot(ctx, in.OnNode)
	}
	if err := a.work(ctx, in, job, script.Join(first, nodeos.OrderReboot())); err != nil {
		return err
	}
	return a.awaitReboot(ctx, in.OnNode)
}

func (a *Activities) awaitReboot(ctx context.Context, in OnNode) error {
	t := in.Cluster.Settings.Timing()
	if err := timing.Poll(ctx, t.FirstRetry, t.Boot, func() error {
		_, err := a.query(ctx, in, nodeos.CarryOutReboot())
		return err
	}); err != nil {
		return fault.BadNodef("Look at its console at Hetzner.", "%s is not back from its reboot: %w", in.Node.Name, err)
	}
	return nil
}

// ForgetOthers deletes every Node that a snapshot has brought back but these. It names those of these that it has brought back.
func (a *Activities) ForgetOthers(ctx context.Context, in Nodes) (known []string, err error) {
	err = a.inside(ctx, in.InCluster, func(s *access.Session) error {
		restored, err := s.Nodes(ctx)
		deletions := limited()
		for _, node := range restored {
			if slices.Contains(state.Names(in.Nodes), node.Name) {
				known = append(known, node.Name)
			} else {
				deletions.Go(func() error { return s.DeleteNode(ctx, node.Name) })
			}
		}
		return errors.Join(err, deletions.Wait())
	})
	return known, err
}

// RestartKubelet has a worker drop what it knew of the cluster.
func (a *Activities) RestartKubelet(ctx context.Context, in Task) error {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return err
	}
	return a.work(ctx, in, "restart", d.Restart(in.Node))
}

// RebootNode is for a worker that must register again. It will get other pod addresses, which only a boot makes it take.
func (a *Activities) RebootNode(ctx context.Context, in Task) error {
	return a.reboot(ctx, in, "reboot", "")
}
