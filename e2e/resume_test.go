package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestKilledEngineFinishesTheSameCluster(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, keys             string
		controlPlanes, workers int
		moment                 harness.Moment
	}{
		{"between a server and its record", "", 3, 1, harness.Reply("POST /servers")},
		{"while a disk is written", coreOS, 1, 0, harness.Command("*", "dd")},
		{"while the cluster is founded", kubeadm, 3, 0, harness.Command("*", "kubeadm init")},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := harness.Start(t)
			create, gate := w.BeginUntil(c.moment, "create", "-f", w.File(c.keys+harness.Pools(c.controlPlanes, c.workers)))
			id := w.Status().ID

			w.KillEngine()
			gate.Open()
			create.Wait().Exits(harness.Failed).Says("slipway watch " + w.Name)
			w.Must("watch", w.Name).Says("running")

			require.Equal(t, id, w.RequireRunning(c.controlPlanes, c.workers).ID)
			require.Equal(t, c.controlPlanes+c.workers, w.Made("/servers"), "servers ordered")
			requireNoDuplicates(t, w)
			require.Contains(t, readFile(t, w.Kubeconfig), w.Name)
		})
	}
}

func TestCtrlCLeavesTheOperationRunning(t *testing.T) {
	w := harness.Start(t)
	create, gate := w.BeginUntil(harness.Command("*", "curl"), "create", "-f", w.File(single))

	create.Interrupt()
	create.Wait().Says("slipway watch " + w.Name)
	gate.Open()

	w.Must("watch", w.Name)
	w.RequireRunning(1, 0)
}
