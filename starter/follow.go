package starter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/timing"
	"github.com/slipway/slipway/workflows"
)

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
			return a.followOrDetach(cmd.Context(), c, false)
		},
	}
}

func (a *app) followOrDetach(ctx context.Context, c cluster, detach bool) error {
	if detach {
		status, err := c.status(ctx)
		if err != nil {
			return err
		}
		return report(a, status, func(p *page) { p.line("Started. `slipway watch %s` follows it.", c.name) })
	}
	status, err := a.follow(ctx, c)
	if err != nil {
		return err
	}
	return a.conclude(ctx, c, status)
}

// follow shows progress until no operation runs.
func (a *app) follow(ctx context.Context, c cluster) (workflows.Status, error) {
	scale, err := environment.TimeScale()
	if err != nil {
		return workflows.Status{}, badInput{err}
	}
	display := newProgress(a.Err)
	defer display.close()
	for {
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
		display.show(status, c.retries(ctx, status.Operation))
		if status.Operation == nil {
			return status, nil
		}
		_ = timing.Sleep(ctx, timing.New(scale).Watch)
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

// conclude reports how the last operation ended, and brings the kubeconfig into line with it.
func (a *app) conclude(ctx context.Context, c cluster, status workflows.Status) error {
	last := status.LastOperation
	var lines []string
	var err error
	switch {
	case last == nil:
	case last.Failure != nil:
		err = errors.New(explainFailure(status.Name, last))
	case last.Gone:
		lines = append(lines, fmt.Sprintf("Cluster %s is deleted.", status.Name))
		lines = append(lines, listKept(last.Kept)...)
	default:
		lines = append(lines, fmt.Sprintf("Cluster %s is running after %s.", status.Name, last.EndedAt.Sub(last.StartedAt).Round(time.Second)))
		lines = append(lines, a.offerAccess(ctx, c)...)
	}
	if last != nil && last.Gone {
		a.withdrawAccess(ctx, status.ID)
	}
	return errors.Join(err, report(a, status, func(p *page) {
		for _, line := range lines {
			p.line("%s", line)
		}
	}))
}

func explainFailure(name string, op *workflows.Operation) string {
	lines := []string{fmt.Sprintf("the %s of %s failed at %v", op.Kind, name, op.Failure)}
	if op.Failure.Cancelled {
		lines[0] = fmt.Sprintf("the %s of %s was cancelled.", op.Kind, name)
	}
	if op.UndoFailure != nil {
		lines = append(lines, fmt.Sprintf("The undo failed too, at %v", op.UndoFailure))
	}
	lines = append(lines, listResources("These are left:", op.Left)...)
	switch {
	case op.Gone:
		lines = append(lines, "Nothing is left behind.")
	case op.Kind == workflows.CreateOperation && op.UndoFailure == nil:
		lines = append(lines, fmt.Sprintf("What was made is kept, and billed. `slipway delete %s` removes it.", name))
	case op.UndoFailure != nil || len(op.Left) > 0:
		lines = append(lines, fmt.Sprintf("Once that is dealt with, `slipway delete %s` finishes the job.", name))
	}
	return strings.Join(append(lines, listKept(op.Kept)...), "\n")
}

func listKept(volumes []cloud.Resource) []string {
	return listResources("These volumes are kept, and are billed until you delete them:", volumes)
}

func listResources(heading string, resources []cloud.Resource) []string {
	if len(resources) == 0 {
		return nil
	}
	lines := []string{heading}
	for _, r := range resources {
		lines = append(lines, "  "+r.String())
	}
	return lines
}
