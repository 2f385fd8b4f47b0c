package workflows

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// remove drains nodes one after the other, and then deletes them. A drain that fails stops it:
// the nodes that were drained go, and the others take pods again.
func (u *update) remove(ctx workflow.Context, moves []plan.Move) error {
	var empty, occupied []state.Node
	for _, m := range moves {
		if m.Empty {
			empty = append(empty, m.Remove)
		} else {
			occupied = append(occupied, m.Remove)
		}
	}
	drained, err := u.drain(ctx, occupied)
	if staying := occupied[drained:]; len(staying) > 0 {
		u.undo(do(uncancellable(ctx), step{"uncordon the nodes", onNode}, act.Uncordon, u.nodesInCluster(staying...)))
		u.setPhase(ctx, state.Ready, staying...)
	}
	return cmp.Or(err, u.dismantle(ctx, append(empty, occupied[:drained]...)))
}

// drain cordons all the nodes first, so that no pod moves twice. It returns how many it has emptied.
func (u *update) drain(ctx workflow.Context, nodes []state.Node) (drained int, err error) {
	if len(nodes) == 0 {
		return 0, nil
	}
	u.setPhase(ctx, state.Draining, nodes...)
	u.flush(ctx)
	if err := do(ctx, step{"cordon the nodes", onNode}, act.Cordon, u.nodesInCluster(nodes...)); err != nil {
		return 0, err
	}
	for i, node := range nodes {
		u.announce("drain " + node.Name)
		eviction := activities.Eviction{InCluster: u.inCluster(), Node: node.Name, Force: u.intent.Force}
		if err := do(ctx, step{"drain " + node.Name, onNode}, act.Drain, eviction); err != nil {
			return i, err
		}
	}
	return len(nodes), nil
}

// dismantle deletes nodes whose pods are gone. There is no way back from it, and so no cancel.
func (u *update) dismantle(ctx workflow.Context, nodes []state.Node) error {
	if len(nodes) == 0 {
		return nil
	}
	ctx = uncancellable(ctx)
	u.announce("remove " + describe(nodes))
	mayBeKnown := slices.DeleteFunc(slices.Clone(nodes), func(n state.Node) bool { return !n.Reached(state.Joining) })
	mayVote := slices.DeleteFunc(slices.Clone(mayBeKnown), state.Node.IsWorker)
	u.setPhase(ctx, state.Removing, nodes...)
	u.flush(ctx)

	tasks := []task{func(ctx workflow.Context) error { return eachToItsEnd(ctx, forEach(nodes, u.deleteServer)...) }}
	if len(mayVote) > 0 {
		// The member goes before its server, which etcd may need for its quorum. One that was still joining can slip in between.
		leaveEtcd := run(step{"remove the etcd member", onNode}, act.LeaveEtcd, u.nodesInCluster(mayVote...))
		tasks = slices.Concat([]task{u.followAPI}, forEach(mayVote, u.retire), []task{leaveEtcd}, tasks, []task{leaveEtcd})
	}
	if len(mayBeKnown) > 0 {
		tasks = append(tasks, run(step{"delete the Node", onNode}, act.ForgetNodes, u.nodesInCluster(mayBeKnown...)))
	}
	if err := inOrder(ctx, tasks...); err != nil {
		return err
	}
	u.write(ctx, state.Change{Removed: state.Names(nodes)})
	return nil
}

func (u *update) retire(node state.Node) task {
	return run(step{"retire the control plane", ordering}, act.RetireControlPlane, u.onNode(node))
}
