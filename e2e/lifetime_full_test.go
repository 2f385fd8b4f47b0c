//go:build full

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestExpiredClusterDeletesItselfAndGCTakesItsVolumes(t *testing.T) {
	w := harness.Start(t)
	before := w.AddNeighbours()
	w.Create(single)
	volume := runDatabase(w)

	w.Fails("apply", "-f", w.File("expires: 2s\n"+single)).Says("deletes itself after 2s")
	w.Must("apply", "-f", w.File("expires: 2s\n"+single), "--yes", "--detach")

	w.Eventually("the cluster is gone", func() bool { return len(w.Inventory()) == len(before)+1 })
	w.Must("watch", w.Name).Says("deleted", volume.Name)
	w.Must("gc").Says("no cluster has expired")
	w.Must("gc", "--yes", "--delete-volumes")
	w.RequireGone(before)
}

func TestGCRemovesWhatAKilledJobLeftAndNothingElse(t *testing.T) {
	job := harness.Start(t, harness.OwnEngine)
	janitor := job.OtherEngine().Another(job.Name + "-lasting")
	janitor.Create("expires: 1d\n" + single)
	before := job.Snapshot()
	create, gate := job.BeginUntil(harness.Command("*", "curl"), "create", "-f", job.File("expires: 1s\n"+single))
	job.KillEngine()
	gate.Open()
	create.Wait()

	job.Eventually("gc finds it", func() bool { return janitor.Run("gc").Status == harness.Failed })
	require.NotEmpty(t, job.Servers())
	janitor.Must("gc", "--yes").Says("Cluster " + job.Name + " is deleted")

	job.RequireUnchanged(before)
	janitor.Must("gc").Says("no cluster has expired")
}

func TestFailedCreateOfAProtectedClusterIsUndone(t *testing.T) {
	w := harness.Start(t)
	w.Inject("corrupt-download:file=k3s")

	w.Fails("create", "-f", w.File("protect: true\n"+balanced)).Says("nothing is left")

	w.RequireGone(harness.Snapshot{})
}
