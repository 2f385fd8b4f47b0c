package starter

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/workflows"
)

func (a *app) cancelCommand() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use:   "cancel NAME",
		Short: "Stop the running operation",
		Long: `Stop the running operation, and drop the requests that wait behind it. A create is undone whole.
Any other change stops at the next safe point: nodes that are Ready stay, the rest are undone,
and the pools' counts become what then exists. A cluster that has reached running is never removed by this.`,
		Example: "  slipway cancel staging",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.cancel(cmd.Context(), args[0], detach) },
	}
	detachFlag(cmd, &detach)
	return cmd
}

func (a *app) cancel(ctx context.Context, name string, detach bool) error {
	c, err := a.open(ctx, name)
	if err != nil {
		return err
	}
	number, err := c.request(ctx, workflows.CancelRequest)
	if err != nil {
		return err
	}
	if detach {
		return a.detach(ctx, c)
	}
	status, err := a.follow(ctx, c, func(s workflows.Status) bool { return isIdle(s) || s.Operation.Request.Number > number })
	if err != nil {
		return err
	}
	lines := []string{"Stopped. The cluster goes on as it now is: " + describeSize(status) + "."}
	switch last := status.LastOperation; {
	case last.Gone:
		a.withdrawAccess(ctx, status.ID)
		lines = append([]string{"The create of " + name + " is undone. Nothing is left behind."}, listKept(last.Kept)...)
	case last.UndoFailure != nil:
		return a.conclude(ctx, c, status)
	case last.Failure == nil && last.EndedAt.After(receiptOf(status, number).At):
		if last.Kind == workflows.CreateOperation {
			return fmt.Errorf("the create finished before the cancel reached it. `slipway delete %s` removes the cluster", name)
		}
		lines = []string{fmt.Sprintf("The next safe point of the %s was its end: %s.", title(name, last), describeSize(status))}
	}
	return report(a, status, func(p *page) { p.line("%s", strings.Join(lines, "\n")) })
}
