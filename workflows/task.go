package workflows

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.temporal.io/sdk/workflow"
)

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

// forEach makes a task for each item.
func forEach[T any](items []T, taskFor func(T) task) []task {
	tasks := make([]task, len(items))
	for i, item := range items {
		tasks[i] = taskFor(item)
	}
	return tasks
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

// fewAtATime runs tasks in order, so many at once. After a failure it starts no more, and lets those that run finish.
// A step's own failure counts before the mere fact that others had to stop.
func fewAtATime(ctx workflow.Context, limit int, tasks ...task) (first error) {
	lane := func(ctx workflow.Context) error {
		for first == nil && len(tasks) > 0 {
			next := tasks[0]
			tasks = tasks[1:]
			if err := next(ctx); first == nil || isStepFailure(err) && !isStepFailure(first) {
				first = err
			}
		}
		return nil
	}
	_ = eachToItsEnd(ctx, slices.Repeat([]task{lane}, limit)...)
	return first
}

func isStepFailure(err error) bool {
	f, isStep := errors.AsType[*Failure](err)
	return isStep && !f.Cancelled
}

// background is tasks that run, each to its end, while their starter goes on.
type background struct {
	ctx    workflow.Context
	cancel func()
	done   bool
	err    error
}

func begin(ctx workflow.Context, tasks ...task) *background {
	b := &background{ctx: uncancellable(ctx)}
	ctx, b.cancel = workflow.WithCancel(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) { b.err, b.done = eachToItsEnd(ctx, tasks...), true })
	return b
}

// end waits for the tasks. If their starter has failed, it cancels them first, and returns that failure.
func (b *background) end(starterErr error) error {
	if starterErr != nil {
		b.cancel()
	}
	_ = workflow.Await(b.ctx, func() bool { return b.done })
	return cmp.Or(starterErr, b.err)
}

// uncancellable is for what must go on after a cancel.
func uncancellable(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

// signalParent signals the workflow that started this one. A parent that is gone takes its children with it,
// so the future's error needs no handling.
func signalParent[T any](ctx workflow.Context, signal string, payload T) workflow.Future {
	parent := workflow.GetInfo(ctx).ParentWorkflowExecution
	return workflow.SignalExternalWorkflow(uncancellable(ctx), parent.ID, parent.RunID, signal, payload)
}
