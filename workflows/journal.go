package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/state"
)

// journalSignal carries entries from an operation to its cluster.
const journalSignal = "journal"

// entry is a change to the record, or the start of a step.
type entry struct {
	state.Change
	Step string `json:"step,omitempty"`
}

// journal is an operation's copy of the record. It sends each change on to the cluster's workflow,
// which keeps the record when the operation is gone. Changes made while one batch travels form the next.
type journal struct {
	state.Record
	unsent           []entry
	written, arrived int
	// changed is set by the first change to the record.
	changed bool
}

func openJournal(ctx workflow.Context, record state.Record) *journal {
	j := &journal{Record: record}
	workflow.Go(uncancellable(ctx), func(ctx workflow.Context) {
		for workflow.Await(ctx, func() bool { return len(j.unsent) > 0 }) == nil {
			batch := j.unsent
			j.unsent = nil
			_ = signalParent(ctx, journalSignal, batch).Get(ctx, nil)
			j.arrived += len(batch)
		}
	})
	return j
}

func (j *journal) write(ctx workflow.Context, change state.Change) {
	j.Apply(change, workflow.Now(ctx))
	j.changed = true
	j.send(entry{Change: change})
}

// editCluster changes the part of the record that all nodes share.
func (j *journal) editCluster(ctx workflow.Context, edit func(*state.Cluster)) {
	cluster := j.Cluster
	edit(&cluster)
	j.write(ctx, state.Change{Cluster: &cluster})
}

// setPhase moves nodes on, or back.
func (j *journal) setPhase(ctx workflow.Context, phase state.NodePhase, nodes ...state.Node) {
	var moved []state.Node
	for _, node := range nodes {
		if recorded := j.Node(node.Name); recorded.Name != "" {
			node = recorded
		}
		node.Phase = phase
		moved = append(moved, node)
	}
	if len(moved) > 0 {
		j.write(ctx, state.Change{Nodes: moved})
	}
}

// editNode changes one node as it is on record.
func (j *journal) editNode(ctx workflow.Context, name string, edit func(*state.Node)) {
	node := j.Node(name)
	edit(&node)
	j.write(ctx, state.Change{Nodes: []state.Node{node}})
}

// inCluster is the way to Kubernetes as the record now stands.
func (j *journal) inCluster() activities.InCluster {
	return activities.InCluster{Cluster: j.Cluster, ControlPlanes: j.Select(state.Node.ServesAPI)}
}

func (j *journal) nodesInCluster(nodes ...state.Node) activities.Nodes {
	return activities.Nodes{InCluster: j.inCluster(), Nodes: nodes}
}

func (j *journal) onNode(node state.Node) activities.OnNode {
	return activities.OnNode{Cluster: j.Cluster.For(node), Node: node}
}

func (j *journal) task(ctx workflow.Context, node state.Node) activities.Task {
	return activities.Task{OnNode: j.onNode(node), Operation: workflow.GetInfo(ctx).WorkflowExecution.RunID}
}

// announce names the step that status shows.
func (j *journal) announce(step string) { j.send(entry{Step: step}) }

func (j *journal) send(e entry) {
	j.unsent = append(j.unsent, e)
	j.written++
}

// flush returns when the cluster's workflow has all that was written so far.
func (j *journal) flush(ctx workflow.Context) {
	written := j.written
	_ = workflow.Await(uncancellable(ctx), func() bool { return j.arrived >= written })
}
