//go:build full

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestTerminatedWorkflowGoesOnFromItsRecord(t *testing.T) {
	w := harness.Start(t)
	temporal := w.Temporal()
	gate := w.Hold(harness.Command("*-web-*", "systemctl enable k3s-agent"))
	w.Must("create", "-f", w.File(pair), "--detach")
	gate.Await()
	id := w.Status().ID

	require.NoError(t, temporal.TerminateWorkflow(t.Context(), w.WorkflowID(), "", "by mistake"))
	gate.Open()
	w.Must("watch", w.Name)

	require.Equal(t, id, w.RequireRunning(1, 1).ID)
	require.Equal(t, 2, w.Made("/servers"), "servers ordered")
	requireNoDuplicates(t, w)

	require.NoError(t, temporal.TerminateWorkflow(t.Context(), w.WorkflowID(), "", "and again"))
	require.Equal(t, id, w.RequireRunning(1, 1).ID)
	w.Delete()
	w.RequireGone(harness.Snapshot{})
}

func TestKilledEngineFinishesADeleteWhoseServersAreAlreadyGone(t *testing.T) {
	w := harness.Start(t)
	w.Create(pair)
	deletion, gate := w.BeginUntil(harness.Reply("DELETE /servers/*"), "delete", w.Name, "--yes")

	w.KillEngine()
	gate.Open()
	deletion.Wait()
	w.Must("watch", w.Name).Says("deleted")

	w.RequireGone(harness.Snapshot{})
	require.NotContains(t, readFile(t, w.Kubeconfig), w.Name)
}

func TestTemporalsCancelUndoesOnlyACreate(t *testing.T) {
	w := harness.Start(t)
	temporal := w.Temporal()
	create, gate := w.BeginUntil(harness.Command("*", "curl"), "create", "-f", w.File(single))

	require.NoError(t, temporal.CancelWorkflow(t.Context(), w.WorkflowID(), ""))
	create.Wait().Exits(harness.Failed).Says("cancelled")
	w.RequireGone(harness.Snapshot{})

	gate.Open()
	w.Create(single)
	require.NoError(t, temporal.CancelWorkflow(t.Context(), w.WorkflowID(), ""))
	w.Fails("cancel", w.Name).Says("no operation")
	w.RequireRunning(1, 0)
}
