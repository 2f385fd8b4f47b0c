package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/state"
)

const (
	// progressSignal carries a state.Node from a node to its operation, and grantSignal a grant back.
	progressSignal = "progress"
	grantSignal    = "grant"

	maxReplacements = 2
)

// NodeInput is one node to build, with its slice of the cluster.
type NodeInput struct {
	Cluster state.Cluster `json:"cluster"`
	Node    state.Node    `json:"node"`
	Marks   state.Marks   `json:"marks"`
}

// grant lets a node into the cluster. The founder's names itself as Via.
type grant struct {
	API     state.Addresses `json:"api"`
	Via     state.Node      `json:"via"`
	Founded bool            `json:"founded"`
	// Restore has the node found the cluster again, from the snapshot that was staged on it.
	Restore bool `json:"restore,omitempty"`
}

type node struct {
	state.Node
	cluster state.Cluster
	marks   state.Marks
	grant   *grant
	// report is the latest one to the operation, which may still be on its way.
	report workflow.Future
}

// Node takes one node from nothing to Ready. It throws a bad server away and orders another, up to twice.
func Node(ctx workflow.Context, in NodeInput) error {
	ctx = withTiming(ctx, in.Cluster.Settings.Timing())
	n := &node{Node: in.Node, cluster: in.Cluster, marks: in.Marks}
	n.Family = in.Cluster.Machine(in.Node).Family
	defer n.awaitReport(ctx)
	for {
		failure := failureOf("", n.build(ctx))
		if failure != nil && failure.badNode && n.replaceable() {
			if failure = failureOf("", n.discard(ctx, failure)); failure == nil {
				continue
			}
		}
		return Outcome{Failure: n.sign(failure)}.err()
	}
}

func (n *node) build(ctx workflow.Context) error {
	return inOrder(ctx,
		n.phase(state.Provisioning, n.orderServer),
		n.installFromRescue,
		n.phase(state.Booting, n.logIn),
		n.phase(state.Preparing, n.prepare),
		n.awaitGrant,
		n.phase(state.Joining, n.join),
		n.phase(state.Joined, n.awaitReady),
	)
}

// phase reports that the node has come this far, and does the work. It skips a phase that an earlier run has passed.
func (n *node) phase(phase state.NodePhase, work ...task) task {
	return func(ctx workflow.Context) error {
		if n.enter(ctx, phase); n.Phase != phase {
			return nil
		}
		return inOrder(ctx, work...)
	}
}

// enter does not wait for its report to arrive, but only for the one before, which keeps them in order.
func (n *node) enter(ctx workflow.Context, phase state.NodePhase) {
	if !n.Reached(phase) {
		n.Phase = phase
		n.awaitReport(ctx)
		n.report = signalParent(ctx, progressSignal, n.Node)
	}
}

func (n *node) awaitReport(ctx workflow.Context) {
	if n.report != nil {
		_ = n.report.Get(ctx, nil)
	}
}

func (n *node) orderServer(ctx workflow.Context) (err error) {
	n.Server, err = get(ctx, step{"create the server", ordering}, act.EnsureServer, n.input())
	return err
}

func (n *node) installFromRescue(ctx workflow.Context) error {
	if n.cluster.Machine(n.Node).Disk == nil {
		return nil
	}
	return n.phase(state.Installing,
		run(step{"boot the rescue system", ordering}, act.BootRescue, n.input()),
		run(step{"write the disk", onNode}, act.WriteDisk, n.input()),
		run(step{"leave the rescue system", onNode}, act.LeaveRescue, n.input()),
	)(ctx)
}

func (n *node) logIn(ctx workflow.Context) (err error) {
	n.Interface, err = get(ctx, step{"wait for the boot", onNode}, act.FirstLogin, n.input())
	return err
}

func (n *node) prepare(ctx workflow.Context) error {
	return do(ctx, step{"install Kubernetes", onNode}, act.PrepareNode, n.input())
}

func (n *node) awaitGrant(ctx workflow.Context) error {
	grants := workflow.GetSignalChannel(ctx, grantSignal)
	granted := func() bool { return n.grant != nil || grants.Len() > 0 }
	if !granted() {
		n.enter(ctx, state.Prepared)
	}
	err := workflow.Await(ctx, granted)
	if grants.ReceiveAsync(&n.grant); err != nil {
		return err
	}
	n.cluster.API = n.grant.API
	if !n.Reached(state.Joining) {
		n.APIAddress, n.Upkeep = n.grant.API.PrivateIPv4, n.cluster.Upkeep(n.Node)
		if n.founds() {
			n.APIAddress = n.PrivateIPv4
		}
	}
	return nil
}

func (n *node) founds() bool { return n.grant.Via.Name == n.Name }

func (n *node) join(ctx workflow.Context) error {
	title := "join the cluster"
	if n.founds() {
		title = "start the first control plane"
	}
	return inOrder(ctx,
		run(step{title, onNode}, act.StartNode, n.admission()),
		run(step{title, waiting}, act.AwaitJoined, n.admission()),
	)
}

func (n *node) awaitReady(ctx workflow.Context) error {
	return do(ctx, step{"wait until Ready", waiting}, act.AwaitReady, n.admission())
}

// replaceable is false for a control plane that other members may count on.
func (n *node) replaceable() bool {
	inEtcd := n.IsControlPlane() && n.grant != nil && (n.grant.Founded || n.Reached(state.Joined))
	return !inEtcd && n.Replaced < maxReplacements
}

// discard deletes a bad server, and whatever the cluster knows of it.
func (n *node) discard(ctx workflow.Context, cause *Failure) error {
	if err := do(ctx, step{"delete the bad server", removing}, act.RemoveServer, n.input()); err != nil {
		return err
	}
	if n.IsControlPlane() {
		n.grant = nil
	} else if n.Reached(state.Joining) {
		via := activities.InCluster{Cluster: n.cluster, ControlPlanes: []state.Node{n.grant.Via}}
		if err := do(ctx, step{"forget the bad node", onNode}, act.ForgetNodes, activities.Nodes{InCluster: via, Nodes: []state.Node{n.Node}}); err != nil {
			return err
		}
	}
	n.Phase, n.Server, n.Interface = state.Pending, state.Server{}, ""
	n.Replaced++
	n.ReplacedFor = firstLine(cause.Cause)
	return nil
}

// sign adds the node to its failure.
func (n *node) sign(f *Failure) *Failure {
	if f == nil {
		return nil
	}
	f.Node = n.Name
	if f.badNode && n.Replaced > 0 {
		f.Advice = fmt.Sprintf("This was server %d for the node. %s", n.Replaced+1, f.Advice)
	}
	return f
}

func (n *node) input() activities.OnNode { return activities.OnNode{Cluster: n.cluster, Node: n.Node} }

func (n *node) admission() activities.Admission {
	return activities.Admission{OnNode: n.input(), Marks: n.marks, Via: n.grant.Via, Restore: n.grant.Restore}
}
