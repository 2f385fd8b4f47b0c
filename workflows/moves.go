package workflows

import (
	"cmp"
	"slices"
	"strconv"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

func (u *update) takeSteps(ctx workflow.Context) error {
	var leaving []state.Node
	for _, m := range u.plan.All().Departures() {
		leaving = append(leaving, m.Remove)
	}
	for _, s := range u.plan.Steps {
		if s.ChangesControlPlanes() || len(s.Departures()) > 0 {
			if err := u.holdReboots(ctx, leaving...); err != nil {
				return err
			}
		}
		take := u.take
		if s.ChangesControlPlanes() {
			take = u.changeControlPlanes
		}
		if err := take(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (u *update) changeControlPlanes(ctx workflow.Context, s plan.Step) error {
	if len(u.Select(state.Node.ServesAPI))%2 == 0 || s.Order == plan.RemoveFirst {
		// An even number survives no more failures than one fewer would, and two survive none. So this is no safe point.
		ctx = uncancellable(ctx)
	}
	if err := u.take(ctx, s); err != nil {
		return err
	}
	return inOrder(uncancellable(ctx), u.awaitEtcd, u.followAPI, u.dropLoadBalancer)
}

// awaitEtcd lets be a control plane that an earlier try left half way in.
func (u *update) awaitEtcd(ctx workflow.Context) error {
	joining := u.Select(func(n state.Node) bool { return n.IsControlPlane() && n.Phase == state.Joining })
	return do(ctx, step{"wait for etcd's members", waiting}, act.AwaitEtcd, u.nodesInCluster(joining...))
}

// dropLoadBalancer frees its place in the network as soon as the API has left it.
func (u *update) dropLoadBalancer(ctx workflow.Context) error {
	infra := u.Cluster.Infra
	if infra.LoadBalancer = plan.Needed(&u.Record).LoadBalancer; infra.LoadBalancer == u.Cluster.Infra.LoadBalancer {
		return nil
	}
	return u.pruneTo(ctx, infra)
}

func (u *update) take(ctx workflow.Context, s plan.Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	removeAll := func(ctx workflow.Context) error { return u.remove(ctx, s.Departures()) }
	switch {
	case len(s.Arrivals()) == 0:
		return removeAll(ctx)
	case s.Order == plan.RemoveFirst:
		return inOrder(ctx, removeAll, func(ctx workflow.Context) error { return u.add(ctx, s.Arrivals()) })
	case s.Order == plan.BootFirst:
		return u.add(ctx, s.Arrivals(), removeAll)
	}
	addErr := u.add(ctx, s.Arrivals())
	succeeded := slices.DeleteFunc(s.Departures(), func(m plan.Move) bool { return u.Node(m.Add.Name).Phase != state.Ready })
	removeErr := u.remove(ctx, succeeded)
	if removeErr != nil {
		u.takeBack(uncancellable(ctx), succeeded)
	}
	return cmp.Or(addErr, removeErr)
}

// takeBack removes the successors of the nodes that have stayed after all.
func (u *update) takeBack(ctx workflow.Context, swaps []plan.Move) {
	var successors []plan.Move
	for _, m := range swaps {
		if u.Node(m.Remove.Name).IsMember() {
			successors = append(successors, plan.Move{Remove: u.Node(m.Add.Name)})
		}
	}
	u.intent.Force = false
	u.undo(u.remove(ctx, successors))
}

// add builds nodes side by side, and undoes only those that fail. beforeJoin runs when a control plane has booted.
func (u *update) add(ctx workflow.Context, nodes []state.Node, beforeJoin ...task) (err error) {
	u.announce("add " + describe(nodes))
	u.write(ctx, state.Change{Nodes: nodes})
	u.flush(ctx)
	if nodes[0].IsControlPlane() {
		err = u.addControlPlane(ctx, nodes[0], beforeJoin)
	} else {
		err = u.addWorkers(ctx, nodes)
	}
	var failed []state.Node
	for _, node := range nodes {
		if node = u.Node(node.Name); node.Phase != state.Ready && !u.kept {
			failed = append(failed, node)
		}
	}
	u.undo(u.dismantle(ctx, failed))
	return err
}

func (u *update) addWorkers(ctx workflow.Context, nodes []state.Node) error {
	building := begin(ctx, forEach(nodes, u.build)...)
	if err := building.end(u.letIn(ctx, nodes...)); err != nil {
		return err
	}
	return do(ctx, step{"start the addons on " + describe(nodes), waiting}, act.AwaitDaemons, u.nodesInCluster(nodes...))
}

// addControlPlane touches etcd only when the server has booted. From then on a cancel waits for the join,
// since a member may have left for it, and one that is half way in cannot be taken out safely.
func (u *update) addControlPlane(ctx workflow.Context, node state.Node, beforeJoin []task) error {
	building := begin(uncancellable(ctx), u.build(node))
	err := workflow.Await(ctx, func() bool { return building.done || u.Node(node.Name).Reached(state.Prepared) })
	if err != nil || building.done {
		return building.end(err)
	}
	letIn := func(ctx workflow.Context) error { return u.letIn(ctx, node) }
	return building.end(inOrder(uncancellable(ctx), append(beforeJoin, u.awaitEtcd, letIn)...))
}

func (u *update) letIn(ctx workflow.Context, nodes ...state.Node) error {
	via, err := get(ctx, step{"open the cluster to new nodes", onNode}, act.OpenJoin, u.inCluster())
	if err == nil {
		u.admit(ctx, via, nodes...)
	}
	return err
}

func describe(nodes []state.Node) string {
	if len(nodes) == 1 {
		return nodes[0].Name
	}
	return strconv.Itoa(len(nodes)) + " nodes"
}
