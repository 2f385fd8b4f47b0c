package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

const (
	repaired   = loneControlPlane + "  - {name: web, type: cx33, count: 2, autoRepair: true}\n"
	autoscaled = loneControlPlane + "  - {name: web, type: cx33, autoscale: {min: 0, max: 2}}\n"
)

func TestAutoscaleFollowsThePodsFromZeroAndBack(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(autoscaled)
	w.RequireServers("control-1")
	settlesAt := func(nodes int) {
		w.AwaitStatus("the pool has followed", func(s harness.Status) bool { return s.Operation == nil && len(s.Pool("web").Nodes) == nodes })
	}

	w.Apply(shop(3))
	settlesAt(2)
	runShop(w, 2)
	w.RequireRunning(1, 2)
	require.Empty(t, w.Plan(autoscaled).Changes)
	w.Must("plan", "-f", w.File(strings.Replace(autoscaled, "autoscale:", "count: 1, autoscale:", 1))).Says("only a starting size: it stays at 2")
	w.Fails("scale", w.Name, "web", "3").Says("autoscales from 0 to 2")

	runShop(w, 0)
	settlesAt(0)
	w.RequireServers("control-1")
	require.Equal(t, 3, w.Made("/servers"), "servers ordered")
}

func TestIdleClusterAddsNothingToItsHistoryAndAsksHetznerOnlyWhoIsInCharge(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	temporal := w.Temporal()
	w.Create(autoscaled)
	var events int64
	lastBeat := func() int64 {
		run, err := temporal.DescribeWorkflowExecution(t.Context(), w.WorkflowID(), "")
		require.NoError(t, err)
		events = run.GetWorkflowExecutionInfo().GetHistoryLength()
		for _, watch := range run.GetPendingActivities() {
			return watch.GetLastHeartbeatTime().GetSeconds()
		}
		return 0
	}
	w.Eventually("the watch has begun", func() bool { return lastBeat() > 0 })
	requests := len(w.API.Requests())

	// The first audit and the first backup are news, and may come at any time.
	quietSince, eventsThen := lastBeat(), events
	w.Eventually("it has looked ten times with no new event", func() bool {
		beat := lastBeat()
		if events != eventsThen || quietSince == 0 {
			quietSince, eventsThen = beat, events
		}
		return beat > quietSince+5
	})

	for _, request := range w.API.Requests()[requests:] {
		require.Equal(t, "GET /networks", request.Method+" "+request.Path)
	}
	require.Less(t, len(w.API.Requests())-requests, 10, "not once for each look")
}
