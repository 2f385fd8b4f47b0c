package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/state"
)

// close ends every operation that has changed something: kured may go on, and the copies of the record follow.
// A failure here undoes nothing. Status shows it, and the next operation tries again.
func (w *works) close(ctx workflow.Context) {
	ctx = uncancellable(ctx)
	defer w.flush(ctx)
	if w.Phase != state.Running || w.Restoring {
		return
	}
	if w.releaseReboots(ctx); w.changed {
		w.shareRecord(ctx)
	}
}

func (w *works) shareRecord(ctx workflow.Context) {
	if !w.Unconfirmed.IsZero() {
		return
	}
	if !w.Cluster.Charge.Contestable {
		w.editCluster(ctx, func(c *state.Cluster) { c.Charge.Contestable = true })
	}
	copied := w.Record
	copied.Unshared = ""
	err := do(ctx, step{"copy the record to the control planes", twice}, act.ShareRecord, copied)
	if err != nil {
		w.write(ctx, state.Change{Unshared: &failureOf("", err).Cause})
	} else if w.Unshared != "" {
		w.write(ctx, state.Change{Unshared: new("")})
	}
}

// endChores uncordons the nodes that an earlier operation could not.
func (w *works) endChores(ctx workflow.Context) error {
	return eachToItsEnd(ctx, forEach(w.Select(func(n state.Node) bool { return n.Chore != "" }), w.endChore)...)
}

func (w *works) endChore(node state.Node) task {
	return func(ctx workflow.Context) error {
		err := do(ctx, step{"uncordon " + node.Name, onNode}, act.Uncordon, w.nodesInCluster(node))
		if err == nil {
			w.setChore(ctx, node, "")
		}
		return err
	}
}

func (w *works) setChore(ctx workflow.Context, node state.Node, chore state.NodePhase) {
	w.editNode(ctx, node.Name, func(n *state.Node) { n.Chore = chore })
}

// configureNodes brings the nodes' own updates and backups into line. One that is down may miss that, until the next apply.
func (w *works) configureNodes(ctx workflow.Context) error {
	stale := w.Select(func(n state.Node) bool { return n.Phase == state.Ready && n.Upkeep != w.Cluster.Upkeep(n) })
	return eachToItsEnd(ctx, forEach(stale, func(node state.Node) task {
		return w.ifUp(node, "configure "+node.Name, func(ctx workflow.Context, s step) error {
			err := do(ctx, s, act.ConfigureNode, w.task(ctx, node))
			if err == nil {
				w.editNode(ctx, node.Name, func(n *state.Node) { n.Upkeep = w.Cluster.Upkeep(node) })
			}
			return err
		})
	})...)
}

func (w *works) apiAnswers(ctx workflow.Context, tries attempts) bool {
	return do(ctx, step{"ask the API", tries}, act.CheckAPI, w.inCluster()) == nil
}

func (w *works) isUnready(node state.Node) bool { return slices.Contains(w.plan.Unready, node.Name) }

// ifUp gives a node that was down already one try, and lets that fail.
func (w *works) ifUp(node state.Node, title string, work func(workflow.Context, step) error) task {
	return func(ctx workflow.Context) error {
		if !w.isUnready(node) {
			return work(ctx, step{title, checking})
		}
		_ = work(ctx, step{title, once})
		return ctx.Err()
	}
}
