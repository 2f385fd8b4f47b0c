package workflows

import (
	"errors"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// UpgradeInput is a cluster to upgrade.
type UpgradeInput struct {
	Record state.Record `json:"record"`
	Upgrading
}

// roll takes a cluster's nodes to a release, each in place.
type roll struct {
	*update
	Upgrading
	hops []plan.Hop
}

var errWindowClosed = errors.New("the maintenance window has closed")

// Upgrade ends with every node Ready at the target, or stops at the first that fails. Run again, it goes on from there.
func Upgrade(ctx workflow.Context, in UpgradeInput) (Outcome, error) {
	ctx = withTiming(ctx, in.Record.Cluster.Settings.Timing())
	r := &roll{update: &update{works: openWorks(ctx, in.Record, plan.Intent{})}, Upgrading: in.Upgrading}
	defer r.close(ctx)
	if err := r.preflight(ctx); err != nil {
		outcome, _ := refuse(err)
		outcome.Upgrade = r.upgraded
		return outcome, outcome.err()
	}
	err := r.run(ctx)
	if errors.Is(err, errWindowClosed) {
		r.upgraded.Postponed, err = true, nil
	}
	return r.conclude(err)
}

// preflight takes kured's lock before it looks, since a node that is rebooting is no reason to give up the window.
func (r *roll) preflight(ctx workflow.Context) (err error) {
	r.announce("preflight")
	err = r.noteReleases(ctx)
	from := plan.OldestRelease(&r.Record)
	if r.upgraded = (&UpgradeResult{From: from}); err != nil {
		return err
	}
	if r.hops, err = get(ctx, step{"find the release", checking}, act.PlanUpgrade, activities.Ambition{Record: r.Record, Version: r.To}); err != nil {
		return err
	}
	if r.upgraded.To = from; len(r.hops) == 0 {
		return nil
	}
	r.upgraded.To = r.hops[len(r.hops)-1].Release
	if err := r.holdReboots(ctx); err != nil {
		return err
	}
	return do(ctx, step{"check the cluster's health", checking}, act.CheckHealth, r.Record)
}

// noteReleases records the nodes that someone else has upgraded, such as an earlier engine. None may be taken back by mistake.
func (w *works) noteReleases(ctx workflow.Context) error {
	ahead, err := get(ctx, step{"read the nodes' versions", checking}, act.NodesAhead, w.nodesInCluster(w.Nodes...))
	if len(ahead) > 0 {
		w.write(ctx, state.Change{Nodes: ahead})
	}
	return err
}

func (r *roll) run(ctx workflow.Context) error {
	return inOrder(ctx, append([]task{r.endChores}, forEach(r.hops, r.hop)...)...)
}

func (r *roll) hop(hop plan.Hop) task {
	return func(ctx workflow.Context) error {
		if r.Window.hasClosed(ctx) {
			return errWindowClosed
		}
		behind := plan.Behind(&r.Record, hop.Release)
		controlPlanes := slices.DeleteFunc(slices.Clone(behind), state.Node.IsWorker)
		upgrade := func(node state.Node) task { return r.upgradeNode(node, hop) }

		r.announce("snapshot of etcd, and downloads of " + hop.Release)
		if err := sideBySide(ctx, append(forEach(behind, func(n state.Node) task { return r.stage(n, hop) }), r.snapshot)...); err != nil {
			return err
		}
		r.announce("control planes to " + hop.Release)
		if err := inOrder(ctx, forEach(controlPlanes, upgrade)...); err != nil {
			return err
		}
		// No kubelet may be newer than any API server, so only now do new nodes get the release.
		r.editCluster(ctx, func(c *state.Cluster) { c.Pins.Release, c.Pins.Files = hop.Release, hop.Files })
		r.announce("workers to " + hop.Release)
		return fewAtATime(ctx, plan.WorkersAtOnce(&r.Record), forEach(behind[len(controlPlanes):], upgrade)...)
	}
}

func (r *roll) snapshot(ctx workflow.Context) error {
	_, err := r.takeBackup(ctx, backup.BeforeUpgrade, checking)
	return err
}

func (r *roll) stage(node state.Node, hop plan.Hop) task {
	return func(ctx workflow.Context) error {
		in := activities.NodeUpgrade{Task: r.task(ctx, node), Release: hop.Release, Files: hop.Files[r.Cluster.Machine(node).Arch]}
		return signed(node, do(ctx, step{"download " + hop.Release, checking}, act.StageRelease, in))
	}
}

// upgradeNode can be cancelled up to the end of the drain. However it ends, the node takes pods again.
func (r *roll) upgradeNode(node state.Node, hop plan.Hop) task {
	return func(ctx workflow.Context) error {
		if err := r.mayStart(ctx); err != nil {
			return err
		}
		err := inOrder(ctx, r.vacate(node), r.mayStart)
		ctx = uncancellable(ctx)
		if err == nil {
			err = r.switchNode(ctx, node, hop.Release)
		}
		if uncordonErr := r.endChore(node)(ctx); err == nil {
			err = uncordonErr
		} else {
			r.undo(uncordonErr)
		}
		return signed(node, err)
	}
}

func (r *roll) mayStart(ctx workflow.Context) error {
	if r.Window.hasClosed(ctx) {
		return errWindowClosed
	}
	return ctx.Err()
}

func (r *roll) vacate(node state.Node) task {
	return func(ctx workflow.Context) error {
		if !plan.HasRelief(&r.Record, node) {
			return nil
		}
		r.setChore(ctx, node, state.Draining)
		r.flush(ctx)
		eviction := activities.Eviction{InCluster: r.inCluster(), Node: node.Name, Force: r.Force}
		return do(ctx, step{"drain", onNode}, act.Vacate, activities.Vacation{Eviction: eviction, Until: r.Window.Until})
	}
}

// switchNode puts a worker that fails back on its old release. A control plane cannot go back, as it may have written to etcd.
func (r *roll) switchNode(ctx workflow.Context, node state.Node, release string) error {
	first := node.IsControlPlane() && !slices.ContainsFunc(r.Nodes, func(n state.Node) bool { return n.IsControlPlane() && n.Recipe.Release == release })
	r.editNode(ctx, node.Name, func(n *state.Node) { n.Chore, n.NextRelease = state.Upgrading, release })
	if r.flush(ctx); first {
		// Whoever takes over from here on must know that there is no way back.
		r.shareRecord(ctx)
	}
	err := r.switchTo(ctx, activities.NodeUpgrade{Task: r.task(ctx, node), Release: release, First: first})
	if err == nil && node.IsControlPlane() {
		err = r.awaitEtcd(ctx)
	} else if err != nil && node.IsWorker() {
		r.undo(signed(node, r.switchTo(ctx, activities.NodeUpgrade{Task: r.task(ctx, node), Release: node.Recipe.Release, Back: true})))
	}
	return err
}

func (r *roll) switchTo(ctx workflow.Context, in activities.NodeUpgrade) error {
	err := inOrder(ctx,
		run(step{"switch to " + in.Release, onNode}, act.SwitchRelease, in),
		run(step{"wait until Ready at " + in.Release, waiting}, act.AwaitComeback, activities.Comeback{InCluster: r.inCluster(), Node: in.Node, Release: in.Release}),
	)
	if err == nil {
		r.editNode(ctx, in.Node.Name, func(n *state.Node) { n.Recipe.Release, n.NextRelease = in.Release, "" })
	}
	return err
}
