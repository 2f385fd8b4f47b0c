package e2e_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/e2e/harness"
)

func TestSignalGrowsAPoolAndScaleShrinksIt(t *testing.T) {
	harness.Needs(t, "temporal")
	w := harness.Start(t)
	foreign := w.AddNeighbours()
	w.Create(harness.Pools(1, 2))
	first := w.Servers()

	w.Script(exported + `temporal workflow signal --workflow-id "cluster-$NAME" --name scale --input '{"pool":"web","count":5}'
		slipway watch "$NAME"`).Exits(harness.Done)
	w.RequireRunning(1, 5)
	require.Subset(t, w.Servers(), first)

	w.Fails("scale", w.Name, "web", "2").Says("deletes 3 nodes", "--yes")
	w.Must("scale", w.Name, "web", "2", "--yes")
	w.RequireRunning(1, 2)
	require.Equal(t, first, w.Servers())

	w.Must("scale", w.Name, "web", "0", "--yes")
	w.RequireServers("control-1")
	require.Len(t, w.Owned("placement_group"), 1)
	require.Subset(t, w.Snapshot(), foreign)
	w.Eventually("the addons have moved to the control plane", func() bool { return allRun(w.Kubernetes().Pods("kube-system")) })
}

func TestSignalsQueueAndTheLastCountWins(t *testing.T) {
	w := harness.Start(t)
	temporal := w.Temporal()
	create, gate := w.BeginUntil(harness.Command("*", "curl"), "create", "-f", w.File(single))

	for _, payload := range []string{
		`{"pool": "web", "count": 4}`, `{"pool": "web", "count": 3}`, `{"pool": "web", "count": 1}`,
		`{"pool": "control", "count": 2}`, `{"pool": "wbe", "count": 1}`, `{"pool": "web"}`, `{"pool": "web", "cuont": 1}`, `"web"`,
	} {
		w.Signal(temporal, "scale", payload)
	}
	w.Signal(temporal, "sclae", `{"pool": "web", "count": 2}`)
	gate.Open()
	create.Wait().Exits(harness.Done)

	require.Equal(t, harness.Requests{Received: 9, Applied: 1, Superseded: 2, Refused: 6}, w.AwaitVerdicts(9).Requests)
	w.RequireRunning(1, 1)
	require.Equal(t, 2, w.Made("/servers"), "servers ordered")
	w.Must("status", w.Name).Says("Refused:.*sclae.*no such signal", `Refused:.*no pool "wbe"`, `Refused:.*"cuont"`)
	w.Fails("scale", w.Name, "control", "4").Says("odd number")
}

func TestStatusAccountsForTwoThousandSignals(t *testing.T) {
	w := harness.Start(t)
	temporal := w.Temporal()
	w.Create(single)
	firstRun, err := temporal.DescribeWorkflowExecution(t.Context(), w.WorkflowID(), "")
	require.NoError(t, err)

	const signals, senders = 2000, 20
	var flood errgroup.Group
	flood.SetLimit(senders)
	for i := range signals - 1 {
		payload := fmt.Sprintf(`{"pool": "web", "count": %d}`, i%2)
		if i%10 == 0 {
			payload = `{"pool": "none", "count": 1}`
		}
		flood.Go(func() error {
			return temporal.SignalWorkflow(t.Context(), w.WorkflowID(), "", "scale", json.RawMessage(payload))
		})
	}
	require.NoError(t, flood.Wait())
	w.Signal(temporal, "scale", `{"pool": "web", "count": 1}`)

	requests := w.AwaitVerdicts(signals).Requests
	require.Equal(t, signals, requests.Received)
	require.Equal(t, signals/10, requests.Refused)
	require.Equal(t, signals-signals/10, requests.Applied+requests.Superseded)
	w.RequireRunning(1, 1)
	ended, err := temporal.DescribeWorkflowExecution(t.Context(), w.WorkflowID(), firstRun.GetWorkflowExecutionInfo().GetExecution().GetRunId())
	require.NoError(t, err)
	require.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW, ended.GetWorkflowExecutionInfo().GetStatus())
}

func TestBlockedDrainNamesTheBudgetUncordonsAndStops(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(harness.Pools(1, 2))
	runShop(w, 2)
	w.Apply(shopBudget(2))
	before := w.Servers()

	w.Fails("scale", w.Name, "web", "0", "--yes").Says("default/shop-", "keep-shop", "--force")

	require.Equal(t, before, w.Servers())
	requireNoneCordoned(t, w)
	w.RequireRunning(1, 2)

	w.Must("scale", w.Name, "web", "1", "--yes", "--force")
	w.RequireServers("control-1", "web-1")
}
