//go:build full

package e2e_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/slipway/slipway/e2e/harness"
)

// windowAt is a daily window that takes the cluster to the next minor.
func windowAt(at time.Time, duration string) string {
	return fmt.Sprintf("upgrades: {window: 'any=%s', duration: %s, to: minor}\n", at.UTC().Format("15:04"), duration)
}

// nextMinute leaves the time to apply a file.
func nextMinute() time.Time { return time.Now().Add(75 * time.Second).Truncate(time.Minute) }

func schedule(w *harness.World) client.ScheduleHandle {
	return w.Temporal().ScheduleClient().GetHandle(context.Background(), w.Status().Upgrades.Schedule)
}

func TestAWindowOpensByItselfAndGoesWithTheCluster(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	w.Create(old + pair)
	opens := nextMinute()

	w.Change(old + windowAt(opens, "1h") + pair)

	require.WithinDuration(t, opens, w.Status().Upgrades.NextRun, 0)
	status := w.AwaitEnd("upgrade")
	require.Equal(t, newestK3s, status.Upgrades.Last.Upgrade.To)
	require.WithinDuration(t, opens.Add(24*time.Hour), status.Upgrades.NextRun, 0)
	requireReleases(t, w, newestK3s, newestK3s)
	handle := schedule(w)
	described, err := handle.Describe(t.Context())
	require.NoError(t, err)
	run := described.Info.RecentActions[0].StartWorkflowResult
	require.NoError(t, w.Temporal().GetWorkflow(t.Context(), run.WorkflowID, "").Get(t.Context(), nil), "the run ends as its upgrade does")

	w.Delete()
	_, err = handle.Describe(t.Context())
	require.ErrorAs(t, err, new(*serviceerror.NotFound))
}

func TestAMissedWindowIsCountedAndNotMadeUpFor(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	w.Create(old + single)
	opens := nextMinute()
	w.Change(old + windowAt(opens, "10s") + single)

	w.Must("engine", "stop")
	require.Less(t, time.Now(), opens)
	time.Sleep(time.Until(opens.Add(11 * time.Second)))
	status := w.AwaitStatus("the window is counted", func(s harness.Status) bool { return s.Upgrades.Missed > 0 })

	require.Equal(t, 1, status.Upgrades.Missed)
	require.WithinDuration(t, opens.Add(24*time.Hour), status.Upgrades.NextRun, 0)
	// As after a longer sleep, when the runs of many days start at once.
	week := client.ScheduleBackfill{Start: opens.AddDate(0, 0, -7), End: opens.Add(-time.Hour)}
	require.NoError(t, schedule(w).Backfill(t.Context(), client.ScheduleBackfillOptions{Backfill: []client.ScheduleBackfill{week}}))
	w.AwaitVerdicts(9)
	w.Must("status", w.Name).Says("Missed: +8 upgrade windows")
	requireReleases(t, w, oldK3s)
}

func TestAClosedWindowStartsNoNodeAndTheNextCarriesOn(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	const length = 30 * time.Second
	later := time.Now().Add(12 * time.Hour)
	w.Create(old + windowAt(later, length.String()) + harness.Pools(1, 2))
	gate := w.Hold(switching(w, "web-1"))

	require.NoError(t, schedule(w).Trigger(t.Context(), client.ScheduleTriggerOptions{}))
	closes := time.Now().Add(length + time.Second)
	gate.Await()
	w.KillEngine()
	gate.Open()
	time.Sleep(time.Until(closes))

	status := w.AwaitEnd("upgrade")
	require.True(t, status.Upgrades.Last.Upgrade.Postponed)
	require.Equal(t, "running", status.Phase)
	requireReleases(t, w, newestK3s, newestK3s, oldK3s)
	require.NoError(t, schedule(w).Trigger(t.Context(), client.ScheduleTriggerOptions{}))
	w.AwaitVerdicts(2)
	requireReleases(t, w, newestK3s, newestK3s, newestK3s)
}

func TestTheScheduleFollowsTheFileAndTheClocks(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	w.Create(windowAt(time.Now().Add(12*time.Hour), "1h") + single)
	handle := schedule(w)
	require.NoError(t, handle.Pause(t.Context(), client.SchedulePauseOptions{}))

	w.Change("upgrades: {window: 'sunday=02:30', timezone: Europe/Berlin}\n" + single)

	require.True(t, w.Status().Upgrades.Paused)
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	from := time.Date(time.Now().Year()+1, 1, 1, 0, 0, 0, 0, berlin)
	matching, err := w.Temporal().WorkflowService().ListScheduleMatchingTimes(t.Context(), &workflowservice.ListScheduleMatchingTimesRequest{
		Namespace: "default", ScheduleId: handle.GetID(), StartTime: timestamppb.New(from), EndTime: timestamppb.New(from.AddDate(0, 0, 52*7)),
	})
	require.NoError(t, err)
	sundays, clocks := map[string]bool{}, map[string]int{}
	for _, start := range matching.GetStartTime() {
		local := start.AsTime().In(berlin)
		require.Equal(t, time.Sunday, local.Weekday())
		sundays[local.Format(time.DateOnly)] = true
		clocks[local.Format("15:04")]++
	}
	require.Len(t, sundays, 52, "no week goes without, in summer or winter")
	require.Len(t, clocks, 2)
	require.Equal(t, 1, clocks["03:30"], "the night that has no 02:30")

	w.Change(single)
	_, err = handle.Describe(t.Context())
	require.ErrorAs(t, err, new(*serviceerror.NotFound))
}
