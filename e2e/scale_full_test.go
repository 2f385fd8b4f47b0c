//go:build full

package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestKilledEngineFinishesAScaleInWhoseServerIsAlreadyGone(t *testing.T) {
	w := harness.Start(t)
	w.Create(harness.Pools(1, 2))
	scale, gate := w.BeginUntil(harness.Reply("DELETE /servers/*"), "scale", w.Name, "web", "1", "--yes")

	w.KillEngine()
	gate.Open()
	scale.Wait()
	w.Must("watch", w.Name)

	w.RequireRunning(1, 1)
}

func TestFailedScaleUpUndoesOnlyTheFailedNodes(t *testing.T) {
	w := harness.Start(t)
	w.Create(pair)
	w.Inject("program-fails:program=systemctl start,server=*-web-3")

	w.Fails("scale", w.Name, "web", "4").Says(w.Node("web-3"), "systemctl", "web has 3 nodes")

	w.RequireServers("control-1", "web-1", "web-2", "web-4")
	w.RequireRunning(1, 3)
}

func TestTerminatedScaleGoesOnWithTheSameNodes(t *testing.T) {
	w := harness.Start(t)
	temporal := w.Temporal()
	w.Create(single)
	gate := w.Hold(harness.Command("*-web-*", "curl"))
	w.Must("scale", w.Name, "web", "2", "--detach")
	gate.Await()

	require.NoError(t, temporal.TerminateWorkflow(t.Context(), w.WorkflowID(), "", "by mistake"))
	gate.Open()
	w.Must("watch", w.Name)

	w.RequireRunning(1, 2)
	w.RequireServers("control-1", "web-1", "web-2")
}

func TestStockOutIsRiddenOut(t *testing.T) {
	w := harness.Start(t)
	file := `pools:
  - {name: control, role: control-plane, type: cx23}
  - {name: web, type: cx33, fallbackTypes: [cpx32], locations: [fsn1, nbg1], count: %d}`
	w.Create(fmt.Sprintf(file, 0))

	w.Inject("no-stock:type=cx33,hidden=true", "no-stock:type=cpx32,location=fsn1,hidden=true")
	w.Change(fmt.Sprintf(file, 2))

	for _, node := range w.RequireRunning(1, 2).Pool("web").Nodes {
		require.Equal(t, "cpx32 in nbg1", node.Type+" in "+node.Location)
	}
}

func TestReplaceMovesPodsWithinTheirBudget(t *testing.T) {
	w := harness.Start(t)
	w.Create(harness.Pools(1, 2))
	runShop(w, 2)
	w.Apply(shopBudget(1))

	w.Fails("replace", w.Name, "web-9", "--yes").Says(`no node "web-9"`)
	w.Must("replace", w.Name, "web-1", "--yes")

	w.RequireServers("control-1", "web-2", "web-3")
	runShop(w, 2)
	w.RequireRunning(1, 2)
}

func TestScalingInTakesTheUnhealthyNodeFirst(t *testing.T) {
	w := harness.Start(t)
	w.Create(harness.Pools(1, 3))
	runShop(w, 3)
	hang(t, w, "web-1")
	w.AwaitStatus("status shows it", func(s harness.Status) bool { return s.Phase == "degraded" })
	w.Fails("status", w.Name, "--check").Says(w.Node("web-1") + " is NotReady")

	w.Must("scale", w.Name, "web", "2", "--yes")

	w.RequireServers("control-1", "web-2", "web-3")
	w.Must("status", w.Name, "--check")
}

func TestCancelledScaleUpKeepsWhatIsReady(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	scale, _ := w.BeginUntil(harness.Command("*-web-2", "curl"), "scale", w.Name, "web", "2")
	w.AwaitStatus("the other node is Ready", func(s harness.Status) bool { return s.Pool("web").Ready == 1 })

	w.Must("cancel", w.Name).Says("web has 1 node")

	scale.Wait().Exits(harness.Failed).Says("cancelled")
	w.RequireServers("control-1", "web-1")
	w.RequireRunning(1, 1)
}
