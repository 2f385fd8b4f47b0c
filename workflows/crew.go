package workflows

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/state"
)

// crew runs one workflow for each node, records their progress and decides who joins when.
type crew struct {
	*journal
	children map[string]workflow.ChildWorkflowFuture
}

func newCrew(ctx workflow.Context, j *journal) *crew {
	c := &crew{journal: j, children: map[string]workflow.ChildWorkflowFuture{}}
	workflow.Go(uncancellable(ctx), func(ctx workflow.Context) {
		for progress := workflow.GetSignalChannel(ctx, progressSignal); ; {
			var node state.Node
			progress.Receive(ctx, &node)
			c.write(ctx, state.Change{Nodes: []state.Node{node}})
		}
	})
	return c
}

// build returns when the node is Ready, or has failed for good.
func (c *crew) build(node state.Node) task {
	return func(ctx workflow.Context) error {
		ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID:          workflow.GetInfo(ctx).WorkflowExecution.ID + "/" + node.Name,
			WaitForCancellation: true,
		})
		// The first and the last phase need no report, which would cost more than the rest of a step.
		if !node.Reached(state.Provisioning) {
			c.setPhase(ctx, state.Provisioning, node)
			node.Phase = state.Provisioning
		}
		in := NodeInput{Cluster: c.Cluster.For(node), Node: node, Marks: c.Cluster.Marks(c.Cluster.Pool(node))}
		c.children[node.Name] = workflow.ExecuteChildWorkflow(ctx, Node, in)
		if err := c.children[node.Name].Get(ctx, nil); err != nil {
			return OutcomeOf("build "+node.Name, err).Failure
		}
		c.setPhase(ctx, state.Ready, node)
		return nil
	}
}

// buildAll returns when every node is ready, or one has failed and the others have stopped.
func (c *crew) buildAll(ctx workflow.Context) error {
	// After a restart every node is let in again, which changes nothing on one that is in.
	c.setPhase(ctx, state.Prepared, c.Select(func(n state.Node) bool { return n.Reached(state.Prepared) })...)
	// Control planes go first: when requests queue, theirs are on the critical path.
	nodes := slices.Concat(c.Select(state.Node.IsControlPlane), c.Select(state.Node.IsWorker))
	return sideBySide(ctx, forEach(nodes, c.build)...)
}

// found has the first prepared control plane start the cluster. If its server turns out bad, it reports
// that only once the server is deleted, and another may take its place: no node has been let in yet.
func (c *crew) found(ctx workflow.Context) error {
	for {
		if c.Founder.Node == "" {
			first, err := c.nextPrepared(ctx)
			if err != nil {
				return err
			}
			c.write(ctx, state.Change{Founder: &state.Founder{Node: first.Name}})
		}
		c.announce("first control plane")
		founder := c.founder()
		c.editCluster(ctx, func(cluster *state.Cluster) {
			cluster.API = cmp.Or(cluster.Infra.LoadBalancer.Addresses, founder.Addresses)
		})
		c.admit(ctx, founder, founder)
		replaced := func() bool { return c.founder().Replaced > founder.Replaced }
		if err := workflow.Await(ctx, func() bool { return replaced() || c.founder().Reached(state.Joined) }); err != nil {
			return err
		}
		if !replaced() {
			c.write(ctx, state.Change{Founder: &state.Founder{Node: founder.Name, Founded: true}})
			return nil
		}
		c.write(ctx, state.Change{Founder: &state.Founder{}})
	}
}

// admitWorkers lets them all in at once. One that is still booting finds its grant waiting.
func (c *crew) admitWorkers(ctx workflow.Context) error {
	c.admit(ctx, c.founder(), c.Select(state.Node.IsWorker)...)
	return nil
}

// admitControlPlanes lets them in one at a time, since etcd takes only one learner.
func (c *crew) admitControlPlanes(ctx workflow.Context) error {
	for slices.ContainsFunc(c.Nodes, func(n state.Node) bool { return n.IsControlPlane() && !n.Reached(state.Joined) }) {
		next, err := c.nextPrepared(ctx)
		if err != nil {
			return err
		}
		c.admit(ctx, c.founder(), next)
		if err := workflow.Await(ctx, func() bool { return c.Node(next.Name).Reached(state.Joined) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *crew) nextPrepared(ctx workflow.Context) (state.Node, error) {
	find := func() int {
		return slices.IndexFunc(c.Nodes, func(n state.Node) bool { return n.IsControlPlane() && n.Phase == state.Prepared })
	}
	if err := workflow.Await(ctx, func() bool { return find() >= 0 }); err != nil {
		return state.Node{}, err
	}
	return c.Nodes[find()], nil
}

// admit sends grants, but only once the record that justifies them is safe with the cluster's workflow.
func (c *crew) admit(ctx workflow.Context, via state.Node, nodes ...state.Node) {
	c.flush(ctx)
	g := grant{API: c.Cluster.API, Via: via, Founded: c.Founder.Founded, Restore: c.Restoring}
	// A node that cannot be signalled has ended, and build reports why.
	_ = eachToItsEnd(ctx, forEach(nodes, func(node state.Node) task {
		return func(ctx workflow.Context) error {
			return c.children[node.Name].SignalChildWorkflow(ctx, grantSignal, g).Get(ctx, nil)
		}
	})...)
}

func (c *crew) founder() state.Node { return c.Node(c.Founder.Node) }
