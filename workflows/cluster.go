package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/state"
)

// cluster is the state of a Cluster workflow.
type cluster struct {
	Memory
	running *Operation
	// cancelWanted asks the running operation to stop.
	cancelWanted bool
	// replies are verdicts on their way to scheduled runs.
	replies []workflow.Future
}

// Cluster lives as long as its cluster. It holds the record, runs one operation at a time as a child,
// and continues as new after each, so that operations are free to change between releases.
func Cluster(ctx workflow.Context, in Input) error {
	c := recall(ctx, in)
	// Temporal's own Cancel means what a cancel request means. It never removes a running cluster.
	lasting := uncancellable(ctx)
	if err := c.listen(lasting); err != nil {
		return err
	}
	if c.Record.Cluster.ID == "" {
		if err := c.admit(lasting, in); err != nil {
			c.end(ctx, &Operation{Kind: CreateOperation}, Outcome{Failure: failureOf("", err), Gone: true})
			return c.Last.err()
		}
	}

	c.idle(ctx)
	if kind := c.due(); kind != "" {
		c.operate(ctx, kind)
	}
	if ctx.Err() != nil {
		c.dropQueue(ctx, "cancelled")
	}

	for settled := false; !settled; settled = c.isSettled(lasting) {
		_ = workflow.Await(lasting, func() bool { return c.isSettled(lasting) })
		c.drainSignals(lasting)
	}
	if c.Last != nil && (c.Last.ends() || c.Stray) && c.Deletion == nil {
		return c.Last.err()
	}
	return workflow.NewContinueAsNewError(lasting, ClusterType, Input{Envelope: Envelope{Memory: &c.Memory}})
}

// isSettled reports whether the run can end with no answer lost.
func (c *cluster) isSettled(ctx workflow.Context) bool {
	return workflow.AllHandlersFinished(ctx) && !slices.ContainsFunc(c.replies, func(reply workflow.Future) bool { return !reply.IsReady() })
}

func recall(ctx workflow.Context, in Input) *cluster {
	if in.Envelope.Memory != nil {
		return &cluster{Memory: *in.Envelope.Memory}
	}
	now := workflow.Now(ctx)
	record := state.Record{Version: state.FormatVersion, Phase: state.Creating, CreatedAt: now, UpdatedAt: now}
	record.Cluster.Spec.Name, _ = strings.CutPrefix(workflow.GetInfo(ctx).WorkflowExecution.ID, workflowIDPrefix)
	return &cluster{Record: record, KeepOnFailure: in.Envelope.KeepOnFailure}
}

// admit checks the input in an activity, since the rules may change while a history must replay the same.
func (c *cluster) admit(ctx workflow.Context, in Input) error {
	check, name := step{"check the cluster file", checking}, c.Record.Cluster.Spec.Name
	switch {
	case in.Envelope.Version > state.FormatVersion:
		return &Failure{Step: check.title, Cause: "the input was sealed by a newer slipway", Advice: "Upgrade the worker, or run `slipway engine stop`."}
	case workflow.GetInfo(ctx).WorkflowExecution.ID != WorkflowID(name):
		return &Failure{Step: check.title, Cause: "no command would find this workflow", Advice: "Start it with the ID " + WorkflowID(name) + "."}
	}
	ctx = withTiming(ctx, in.Envelope.Settings.Timing())
	admitted, err := get(ctx, check, act.Admit, activities.Application{Name: name, File: in.File, Settings: in.Envelope.Settings, Secrets: in.Envelope.Secrets})
	if err == nil {
		c.Record.Cluster = admitted
	}
	return err
}

// due is the operation that should run now, if any. It follows from the memory alone,
// so a run that was terminated picks up where it stood.
func (c *cluster) due() OperationKind {
	switch {
	case c.Deletion != nil, c.Record.Phase == state.Deleting && (c.Last == nil || !c.Last.Gone):
		return DeleteOperation
	case c.Active != nil:
		return c.Active.Kind
	case c.Record.Phase == state.Creating:
		return CreateOperation
	case len(c.Queue) > 0:
		return c.Queue[0].Kind
	}
	return ""
}

// operate runs one operation to its end.
func (c *cluster) operate(ctx workflow.Context, kind OperationKind) {
	if kind == DeleteOperation {
		c.close(ctx, c.Active, Cancelled, "the cluster is being deleted")
		c.Active = nil
	} else if c.Active == nil && kind != CreateOperation {
		if c.Active = c.dequeue(ctx); c.Active == nil {
			return
		}
		kind = c.Active.Kind
	}
	c.Operations++
	c.running = &Operation{
		Kind:       kind,
		Request:    c.Active.ticket(),
		WorkflowID: fmt.Sprintf("%s/%d-%s", workflow.GetInfo(ctx).WorkflowExecution.ID, c.Operations, kind),
		StartedAt:  workflow.Now(ctx),
	}
	lasting := uncancellable(ctx)
	childCtx, cancel := workflow.WithCancel(workflow.WithChildOptions(lasting, workflow.ChildWorkflowOptions{
		WorkflowID: c.running.WorkflowID, WaitForCancellation: true,
	}))
	defer cancel()

	child := c.start(childCtx, kind)
	if kind != DeleteOperation {
		// Cancelled before it has started, the child could not say what it left.
		_ = child.GetChildWorkflowExecution().Get(lasting, nil)
		_ = workflow.Await(ctx, func() bool { return child.IsReady() || c.cancelWanted || c.Deletion != nil })
		if !child.IsReady() {
			cancel()
		}
	}
	var outcome Outcome
	if err := child.Get(lasting, &outcome); err != nil {
		outcome = OutcomeOf(c.running.Step, err)
	}
	c.drainSignals(lasting)
	c.end(ctx, c.running, outcome)
}

func (c *cluster) start(ctx workflow.Context, kind OperationKind) workflow.ChildWorkflowFuture {
	request := cmp.Or(c.Active, &Request{})
	switch {
	case kind == DeleteOperation:
		return workflow.ExecuteChildWorkflow(ctx, Delete, DeleteInput{Record: c.Record, Deletion: *cmp.Or(c.Deletion, &Deletion{})})
	case kind == TokenOperation:
		return workflow.ExecuteChildWorkflow(ctx, SwapToken, TokenInput{Record: c.Record, Token: request.Token})
	case kind == UpgradeOperation:
		return workflow.ExecuteChildWorkflow(ctx, Upgrade, UpgradeInput{Record: c.Record, Upgrading: request.Upgrading})
	case kind == BackupOperation:
		return workflow.ExecuteChildWorkflow(ctx, Backup, c.Record)
	case kind == RestoreOperation:
		return workflow.ExecuteChildWorkflow(ctx, Restore, RestoreInput{Record: c.Record, Backup: request.Summary})
	case kind == RenewOperation:
		return workflow.ExecuteChildWorkflow(ctx, Renew, RenewInput{Record: c.Record, Nodes: request.Nodes})
	case kind == AccessOperation:
		return workflow.ExecuteChildWorkflow(ctx, ChangeAccess, AccessInput{Record: c.Record, AccessChange: request.Access})
	case kind == RenameOperation:
		return workflow.ExecuteChildWorkflow(ctx, Rename, RenameInput{Record: c.Record, Name: request.Summary})
	case kind == TakeOverOperation:
		return workflow.ExecuteChildWorkflow(ctx, TakeOver, c.Record)
	case kind == RecheckOperation:
		return workflow.ExecuteChildWorkflow(ctx, Recheck, c.Record)
	case kind == ForgetOperation:
		return workflow.ExecuteChildWorkflow(ctx, Forget, TokenInput{Record: c.Record, Token: request.Token})
	case kind == CreateOperation, !c.Record.Founder.Founded:
		return workflow.ExecuteChildWorkflow(ctx, Create, CreateInput{Record: c.Record, Intent: request.Intent, KeepOnFailure: c.KeepOnFailure})
	}
	return workflow.ExecuteChildWorkflow(ctx, Update, UpdateInput{Record: c.Record, Intent: request.Intent})
}

func (c *cluster) end(ctx workflow.Context, op *Operation, outcome Outcome) {
	op.Outcome, op.Step, op.EndedAt = outcome, "", workflow.Now(ctx)
	c.Last, c.running = op, nil
	if op.Kind == DeleteOperation {
		c.Deletion = nil
	}
	// A running cluster outlives a failed change, and a delete that was refused at the door.
	if outcome.Failure != nil && c.Record.Phase != state.Running {
		c.Record.Apply(state.Change{Phase: state.Failed}, op.EndedAt)
	}
	verdict, reason := outcome.verdict()
	c.close(ctx, c.Active, verdict, reason)
	c.Active = nil
	if outcome.Gone {
		c.dropQueue(ctx, "the cluster is gone")
	} else if outcome.Released {
		c.dropQueue(ctx, "the cluster has been handed over")
		c.Deletion = nil
	}
	c.takeStock(op)
}
