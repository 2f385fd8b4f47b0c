package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/window"
)

// Schedule is a cluster's maintenance window as a Temporal Schedule. With no window, there is none.
type Schedule struct {
	ID       string        `json:"id"`
	Upgrades spec.Upgrades `json:"upgrades,omitzero"`
	// Each opening starts a workflow of this type and with this ID, on the activity's own task queue.
	WorkflowType string  `json:"workflowType,omitempty"`
	WorkflowID   string  `json:"workflowID,omitempty"`
	Opening      Opening `json:"opening,omitzero"`
}

// Opening is the input of the workflow that a Schedule starts.
type Opening struct {
	Name     string        `json:"name"`
	ID       string        `json:"id"`
	Duration spec.Duration `json:"duration"`
}

// SetSchedule makes, changes or deletes the Schedule. One that was paused stays so.
func (a *Activities) SetSchedule(ctx context.Context, in Schedule) error {
	schedules := activity.GetClient(ctx).ScheduleClient()
	if in.Upgrades.Window.IsZero() {
		err := schedules.GetHandle(ctx, in.ID).Delete(ctx)
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
			return nil
		}
		return err
	}
	times, err := calendar(in.Upgrades)
	if err != nil {
		return err
	}
	options := client.ScheduleOptions{
		ID: in.ID, Spec: times,
		Action: &client.ScheduleWorkflowAction{
			ID: in.WorkflowID, Workflow: in.WorkflowType, Args: []any{in.Opening}, TaskQueue: activity.GetInfo(ctx).TaskQueue,
			StaticSummary: "Upgrade cluster " + in.Opening.Name,
		},
		// The cluster's queue keeps upgrades apart. To skip a run would only let a stuck one cost every later window.
		Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL,
		// Late runs start too, and the cluster counts them as missed. The server would count each again whenever it wakes.
		CatchupWindow: 365 * 24 * time.Hour,
	}
	if _, err := schedules.Create(ctx, options); !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return schedules.GetHandle(ctx, in.ID).Update(ctx, client.ScheduleUpdateOptions{DoUpdate: func(current client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
		schedule := current.Description.Schedule
		schedule.Spec, schedule.Action = &options.Spec, options.Action
		schedule.Policy = &client.SchedulePolicies{Overlap: options.Overlap, CatchupWindow: options.CatchupWindow}
		return &client.ScheduleUpdate{Schedule: &schedule}, nil
	}})
}

// calendar adds the days on which the clocks go forward over the window's time. Temporal would skip those.
func calendar(u spec.Upgrades) (client.ScheduleSpec, error) {
	zone, err := time.LoadLocation(u.Timezone)
	if err != nil {
		return client.ScheduleSpec{}, err
	}
	at := func(n int) []client.ScheduleRange { return []client.ScheduleRange{{Start: n}} }
	regular := client.ScheduleCalendarSpec{Hour: at(u.Window.Hour), Minute: at(u.Window.Minute), Comment: u.Window.String()}
	if weekday, weekly := u.Window.Weekday(); weekly {
		regular.DayOfWeek = at(int(weekday))
	}
	times := client.ScheduleSpec{TimeZoneName: u.Timezone, Calendars: []client.ScheduleCalendarSpec{regular}}
	for _, t := range window.Displaced(u.Window, zone, time.Now()) {
		times.Calendars = append(times.Calendars, client.ScheduleCalendarSpec{
			Year: at(t.Year()), Month: at(int(t.Month())), DayOfMonth: at(t.Day()), Hour: at(t.Hour()), Minute: at(t.Minute()),
			Comment: "the clocks go forward",
		})
	}
	return times, nil
}
