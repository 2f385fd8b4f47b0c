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
	// once is for what may fail without harm.
	once attempts = 1
	// twice is for what should not hold up the end of an operation.
	twice attempts = 2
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
