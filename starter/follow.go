package starter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/timing"
	"github.com/slipway/slipway/workflows"
)

const slowestWatch = 2 * time.Second

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "watch NAME",
		Short:   "Follow a cluster's operation to its end",
		Long:    "Follow a cluster's operation to its end, resuming it if the engine had stopped. If none is running, report the last.",
		Example: "  slipway watch prod",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, _, err := a.find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.followTo(cmd.Context(), c, isIdle)
		},
	}
}

func (a *app) detach(ctx context.Context, c cluster) error {
	status, err := c.status(ctx)
	if err != nil {
		return err
	}
	return report(a, status, func(p *page) { p.line("Started. `slipway watch %s` follows it.", c.name) })
}

// ending says when a command has followed far enough.
type ending func(workflows.Status) bool

func isIdle(s workflows.Status) bool { return s.Operation == nil }

// firstEnds does not wait for requests that were queued behind a create or a takeover.
func firstEnds(s workflows.Status) bool { return isIdle(s) || s.LastOperation != nil }

func (a *app) followTo(ctx context.Context, c cluster, end ending) error {
	status, err := a.follow(ctx, c, end)
	if err != nil {
		return err
	}
	return a.conclude(ctx, c, status)
}

// follow shows progress up to an ending.
func (a *app) follow(ctx context.Context, c cluster, end ending) (workflows.Status, error) {
	scale, err := environment.TimeScale()
	if err != nil {
		return workflows.Status{}, badInput{err}
	}
	display := newProgress(a.Err)
	defer display.close()
	for {
		asked := time.Now()
		status, err := a.statusWhileEngineRuns(ctx, c)
		switch {
		case ctx.Err() != nil:
			return status, fmt.Errorf("stopped watching, but the operation goes on. `slipway watch %s` follows it again", c.name)
		case errors.Is(err, errEngineStopped):
			return status, fmt.Errorf("%w. Nothing is lost: `slipway watch %s` resumes the operation", err, c.name)
		case err != nil:
			display.trouble(err)
			_ = timing.Sleep(ctx, time.Second)
			continue
		}
		display.show(status, c.delays(ctx, status.Operation))
		if end(status) {
			return status, nil
		}
		// An engine that is slow to answer is busy with the work itself, and is asked less often.
		_ = timing.Sleep(ctx, max(timing.New(scale).Watch, min(4*time.Since(asked), slowestWatch)))
	}
}

var errEngineStopped = errors.New("the engine has stopped")

// statusWhileEngineRuns gives up as soon as the engine is gone, where the SDK would go on retrying.
func (a *app) statusWhileEngineRuns(ctx context.Context, c cluster) (workflows.Status, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if !a.isExternal() {
		go func() {
			for timing.Sleep(ctx, time.Second/2) == nil {
				if _, running, _ := a.engine().Status(); !running {
					stop(errEngineStopped)
				}
			}
		}()
	}
	status, err := c.status(ctx)
	if err != nil && ctx.Err() != nil {
		return status, context.Cause(ctx)
	}
	if err == nil && status.Operation != nil {
		// A terminated workflow answers queries too, with an operation that will never move.
		_, err = c.revive(ctx)
	}
	return status, err
}
