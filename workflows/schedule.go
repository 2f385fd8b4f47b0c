package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/state"
)

const (
	scheduledUpgradeType = "ScheduledUpgrade"
	// verdictSignal carries a Receipt from a cluster to the scheduled run that asked.
	verdictSignal = "verdict"
	// verdictGrace is how long after its window a run waits for that.
	verdictGrace = 24 * time.Hour
)

// ScheduleID is the ID of a cluster's Temporal Schedule. It goes by the cluster's ID, so a pause outlasts a rename.
func ScheduleID(clusterID string) string { return "upgrades-" + clusterID }

func (w *works) setSchedule(ctx workflow.Context) error {
	c := w.Cluster
	return do(ctx, step{"schedule the upgrades", checking}, act.SetSchedule, activities.Schedule{
		ID: ScheduleID(c.ID), Upgrades: c.Spec.Upgrades, WorkflowType: scheduledUpgradeType, WorkflowID: "upgrade-" + c.Spec.Name,
		Opening: activities.Opening{Name: c.Spec.Name, ID: c.ID, Duration: c.Spec.Upgrades.Duration},
	})
}

func removeSchedule(c state.Cluster) task {
	return run(step{"delete the schedule", checking}, act.SetSchedule, activities.Schedule{ID: ScheduleID(c.ID)})
}

// ScheduledUpgrade is one opening of a maintenance window. It asks the cluster for an upgrade, and ends as that does.
// The window runs from the time that the run was meant for, however late it starts. For one that is triggered, that is now.
func ScheduledUpgrade(ctx workflow.Context, in activities.Opening) (receipt Receipt, err error) {
	opened, scheduled := workflow.GetTypedSearchAttributes(ctx).GetTime(temporal.NewSearchAttributeKeyTime("TemporalScheduledStartTime"))
	if !scheduled {
		opened = workflow.GetInfo(ctx).WorkflowStartTime
	}
	window := Window{ID: in.ID, Until: opened.Add(time.Duration(in.Duration)), Run: workflow.GetInfo(ctx).WorkflowExecution.ID}
	if err := workflow.SignalExternalWorkflow(ctx, WorkflowID(in.Name), "", UpgradeRequest, Upgrading{Window: window}).Get(ctx, nil); err != nil {
		return receipt, fmt.Errorf("cluster %s has no running workflow; `slipway status` starts one that was terminated: %w", in.Name, err)
	}
	if answered, _ := workflow.GetSignalChannel(ctx, verdictSignal).ReceiveWithTimeout(ctx, time.Duration(in.Duration)+verdictGrace, &receipt); !answered {
		return receipt, cmp.Or(ctx.Err(), errors.New("the cluster has not answered: see its status"))
	}
	if receipt.Verdict == Failed || receipt.Verdict == Refused {
		return receipt, temporal.NewNonRetryableApplicationError(receipt.Reason, failedType, nil)
	}
	return receipt, nil
}
