package starter

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

func (a *app) upgradeCommand() *cobra.Command {
	var upgrading workflows.Upgrading
	var detach bool
	cmd := &cobra.Command{
		Use:   "upgrade NAME [--to VERSION]",
		Short: "Upgrade Kubernetes, node by node",
		Long: `Take a snapshot of etcd, and upgrade the control planes one at a time and then the workers, each drained and in place.
With no version it follows upgrades.to, which by default is the newest patch. If a node fails, the upgrade stops there,
and running it again goes on.`,
		Example: "  slipway upgrade prod\n  slipway upgrade prod --to 1.36",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if upgrading.To = spec.BareVersion(upgrading.To); cmd.Flags().Changed("to") && upgrading.To == "" {
				return badInput{errors.New("--to is empty: name a version, or leave the flag out to follow upgrades.to")}
			}
			c, record, err := a.openRecord(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if err := record.Cluster.Spec.Kubernetes.Distribution.CheckVersion(upgrading.To); err != nil {
				return badInput{fmt.Errorf("--to: %w", err)}
			}
			return a.submit(cmd.Context(), c, detach, workflows.UpgradeRequest, upgrading)
		},
	}
	cmd.Flags().StringVar(&upgrading.To, "to", "", "a minor such as 1.36, an exact version, stable or latest")
	cmd.Flags().BoolVar(&upgrading.Force, "force", false, "delete the pods that their disruption budgets still hold at a drain's deadline")
	detachFlag(cmd, &detach)
	return cmd
}

func (a *app) renewCommand() *cobra.Command {
	return a.requestCommand(workflows.RenewRequest, &cobra.Command{
		Use:   "renew NAME",
		Short: "Renew every node's certificates now",
		Long: `Renew every node's certificates now, one node at a time. Pods keep running.
A cluster does this by itself 120 days before any of them ends, as long as an engine or worker runs.`,
		Example: "  slipway renew prod",
	})
}

// requestCommand completes a command that sends a request with no payload.
func (a *app) requestCommand(request string, cmd *cobra.Command) *cobra.Command {
	var detach bool
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, _, err := a.openRecord(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return a.submit(cmd.Context(), c, detach, request, struct{}{})
	}
	detachFlag(cmd, &detach)
	return cmd
}

// describeUpgrade says how an upgrade ended.
func describeUpgrade(op *workflows.Operation) string {
	switch u := op.Upgrade; {
	case op.Refused:
		return "refused"
	case op.Failure != nil && op.Failure.Cancelled:
		return "cancelled on the way to " + u.To
	case op.Failure != nil:
		return "stopped on the way to " + u.To
	case u.Postponed:
		return "the window closed on the way to " + u.To + ", and the next one carries on"
	case u.From == u.To:
		return "every node runs " + u.To + ", and there is nothing newer to go to"
	}
	return "every node has gone from " + op.Upgrade.From + " to " + op.Upgrade.To
}

// addSchedule adds what only the Schedule knows.
func (r *statusReport) addSchedule(ctx context.Context, c cluster) {
	u := &r.Upgrades
	if u.Schedule == "" || r.Phase == state.Creating || r.Phase == state.Failed || r.Phase == state.Deleting {
		return
	}
	schedule, err := c.temporal.ScheduleClient().GetHandle(ctx, u.Schedule).Describe(ctx)
	if err != nil {
		if r.Operation == nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf("no upgrade is scheduled (%v): `slipway apply` puts that right", err))
		}
		return
	}
	u.Paused = schedule.Schedule.State.Paused
	if next := schedule.Info.NextActionTimes; len(next) > 0 && !u.Paused {
		u.NextRun = next[0]
	}
}
