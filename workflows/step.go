package workflows

import (
	"context"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/timing"
)

// act only names activities; the worker has the real value.
var act *activities.Activities

// attempts is a step's retry policy. It counts tries and not time, so that hours with no worker,
// as when a laptop sleeps, use up nothing.
type attempts int32

const (
	// checking has nothing to lose, and a person is waiting for the answer.
	checking attempts = 5
	// ordering rides out some minutes of trouble at Hetzner. More would look like abuse.
	ordering attempts = 12
	// onNode allows for dropped connections and dead workers; a script's own failures end sooner.
	onNode attempts = 10
	// waiting has its deadline inside the activity, so only interruptions are retried.
	waiting attempts = 20
	// removing outlasts any outage.
	removing attempts = 0
)

// step is one activity as the user sees it.
type step struct {
	title    string
	attempts attempts
}

type timingKey struct{}

func withTiming(ctx workflow.Context, t timing.Timing) workflow.Context {
	return workflow.WithValue(ctx, timingKey{}, t)
}

func (s step) options(ctx workflow.Context) workflow.Context {
	t := ctx.Value(timingKey{}).(timing.Timing)
	retry := &temporal.RetryPolicy{InitialInterval: t.FirstRetry, MaximumInterval: t.SlowestRetry, MaximumAttempts: int32(s.attempts)}
	if s.attempts == removing {
		retry.MaximumInterval = t.SlowestUndo
	}
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             s.title,
		StartToCloseTimeout: t.Attempt,
		HeartbeatTimeout:    t.Heartbeat,
		RetryPolicy:         retry,
		// Otherwise the undo would race a create that is still running.
		WaitForCancellation: true,
	})
}

// get runs a step and returns its result. Its error is a *Failure.
func get[In, Out any](ctx workflow.Context, s step, activity func(context.Context, In) (Out, error), in In) (out Out, err error) {
	err = workflow.ExecuteActivity(s.options(ctx), activity, in).Get(ctx, &out)
	return out, s.failure(err)
}

// do runs a step that has no result. Its error is a *Failure.
func do[In any](ctx workflow.Context, s step, activity func(context.Context, In) error, in In) error {
	return s.failure(workflow.ExecuteActivity(s.options(ctx), activity, in).Get(ctx, nil))
}

func (s step) failure(err error) error {
	if err == nil {
		return nil
	}
	return failureOf(s.title, err)
}

// task is a part of a workflow.
type task func(workflow.Context) error

// run makes a task of a step.
func run[In any](s step, activity func(context.Context, In) error, in In) task {
	return func(ctx workflow.Context) error { return do(ctx, s, activity, in) }
}

// into makes a task of a step, and stores its result.
func into[In, Out any](out *Out, s step, activity func(context.Context, In) (Out, error), in In) task {
	return func(ctx workflow.Context) (err error) {
		*out, err = get(ctx, s, activity, in)
		return err
	}
}

// inOrder runs tasks one after the other, up to the first that fails.
func inOrder(ctx workflow.Context, tasks ...task) error {
	for _, next := range tasks {
		if err := next(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sideBySide runs tasks at once. The first to fail cancels the rest, and all have ended when it returns.
func sideBySide(ctx workflow.Context, tasks ...task) error {
	ctx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	return runAll(ctx, cancel, tasks)
}

// eachToItsEnd runs tasks at once, whether or not others fail, and returns the first failure.
func eachToItsEnd(ctx workflow.Context, tasks ...task) error { return runAll(ctx, func() {}, tasks) }

func runAll(ctx workflow.Context, onFailure func(), tasks []task) (first error) {
	all := workflow.NewWaitGroup(ctx)
	for _, one := range tasks {
		all.Go(ctx, func(ctx workflow.Context) {
			if err := one(ctx); err != nil && first == nil {
				first = err
				onFailure()
			}
		})
	}
	all.Wait(ctx)
	return first
}

// uncancellable is for what must go on after a cancel.
func uncancellable(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

// tellParent signals the workflow that started this one, and returns once it has the signal.
// A parent that is gone takes its children with it, so a failure needs no handling.
func tellParent[T any](ctx workflow.Context, signal string, payload T) {
	ctx, parent := uncancellable(ctx), workflow.GetInfo(ctx).ParentWorkflowExecution
	_ = workflow.SignalExternalWorkflow(ctx, parent.ID, parent.RunID, signal, payload).Get(ctx, nil)
}
