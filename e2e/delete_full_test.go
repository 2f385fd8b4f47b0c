//go:build full

package e2e_test

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestDeleteByIDWorksWithTheDatabaseGone(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	before := w.AddNeighbours()
	w.Create(single)
	expose(w, plainService)
	w.Must("engine", "stop")
	require.NoError(t, os.RemoveAll(w.Home))
	w.Fails("delete", w.Name, "--yes").Says("list --cloud")

	type found struct {
		Name, ID string
		Stray    bool
	}
	clusters := harness.JSON[[]found](w.Must("list", "--cloud", "-o", "json"))
	i := slices.IndexFunc(clusters, func(c found) bool { return c.Name == w.Name && c.Stray })
	require.GreaterOrEqual(t, i, 0, "the stray is listed")
	w.Fails("delete", w.Name, "--id", clusters[i].ID).Says("--yes")
	w.Fails("delete", w.Name, "--yes", "--id", "another").Says("no cluster")
	w.Delete("--id", clusters[i].ID)

	w.RequireGone(before)
	require.NotContains(t, readFile(t, w.Kubeconfig), w.Name)
}

func TestDeleteLeavesASiblingClusterRunning(t *testing.T) {
	w := harness.Start(t)
	sibling := w.Another(w.Name + "x")
	sibling.Create(single)
	expose(sibling, plainService)
	before := w.Inventory()
	w.Create(single)
	expose(w, plainService)

	w.Delete("--delete-volumes")

	require.Equal(t, before, w.Inventory())
	sibling.RequireRunning(1, 0)
}
