//go:build full

package e2e_test

import (
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestWorkerOnAnExternalTemporalTakesSignalsInTheOrderSent(t *testing.T) {
	harness.Needs(t, "temporal")
	// That server gives up if its start takes too long.
	w := harness.Start(t, harness.OwnEngine, harness.Alone)
	w.Run("worker").Exits(harness.BadInput).Says("TEMPORAL_ADDRESS")
	key, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	w = w.With("TEMPORAL_ADDRESS="+w.StartTemporal(), "SLIPWAY_KEY="+key.String())
	worker := w.OtherEngine().Begin("worker")
	w.Create(single)
	worker.Interrupt()
	worker.Wait()

	w.Script(`signal() { temporal workflow signal --workflow-id "cluster-$NAME" --name "$@"; }
		signal scale --input '{"pool": "web", "count": 2}'
		signal cancel
		signal scale --input '{"pool": "web", "count": 1}'`).Exits(harness.Done)
	w.OtherEngine().Begin("worker")
	w.Must("watch", w.Name)

	require.Equal(t, harness.Requests{Received: 3, Applied: 2, Cancelled: 1}, w.AwaitVerdicts(3).Requests)
	w.RequireRunning(1, 1)
	w.Fails("engine", "status").Says("not running")
	w.Delete()
	w.RequireGone(harness.Snapshot{})
}

func TestEngineStartsByItselfAndStops(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	w.Must("validate", "-f", w.File(single))
	w.Fails("engine", "status").Says("not running")

	require.Empty(t, harness.JSON[[]harness.Status](w.Must("list", "-o", "json")))
	w.Must("engine", "status")
	w.Create(single)
	w.Must("engine", "stop")
	w.Fails("engine", "status")

	require.Equal(t, []harness.Status{w.RequireRunning(1, 0)}, harness.JSON[[]harness.Status](w.Must("list", "-o", "json")))
}

func TestSealedInputBringsItsOwnToken(t *testing.T) {
	harness.Needs(t, "temporal")
	w := harness.Start(t)
	w.File(single)

	sealed := w.Script(exported + `slipway seal -f "$NAME.yaml" | tee input.json
		` + startWorkflow + `--input-file input.json
		slipway watch "$NAME"`).Exits(harness.Done)

	require.NotContains(t, sealed.Stdout, w.Settings.Token)
	w.RequireRunning(1, 0)
}
