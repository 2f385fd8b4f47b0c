package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

const (
	old       = "kubernetes: {version: '1.35'}\n"
	oldK3s    = "v1.35.7+k3s1"
	newestK3s = "v1.36.3+k3s1"
)

// requireReleases requires that slipway and Kubernetes agree on what each node runs, in the order of status.
func requireReleases(t *testing.T, w *harness.World, releases ...string) {
	t.Helper()
	var recorded, running []string
	for _, node := range w.Status().Nodes() {
		known, _ := kubernetes.Get[*corev1.Node](w.Kubernetes(), "", node.Name)
		recorded, running = append(recorded, node.Version), append(running, known.Status.NodeInfo.KubeletVersion)
	}
	require.Equal(t, releases, recorded, "on record")
	require.Equal(t, releases, running, "running")
	requireNoneCordoned(t, w)
}

func TestAClusterOfOneWorkerGoesThroughEachMinor(t *testing.T) {
	w := harness.Start(t)
	w.Create("kubernetes: {version: '1.34'}\n" + pair)
	runShop(w, 1)
	w.Apply(shopBudget(1))
	servers := w.Servers()

	w.Must("upgrade", w.Name, "--to", "v1.36").Says(`from v1\.34\.\S+ to v1\.36\.3`)

	requireReleases(t, w, newestK3s, newestK3s)
	require.Equal(t, servers, w.Servers())
	require.Len(t, backups(w, "upgrade"), 2, "a snapshot before each minor")
	w.Fails("upgrade", w.Name, "--to", "1.35").Says("cannot be downgraded", "nothing was changed")
	w.Run("upgrade", w.Name, "--to", "newest").Exits(harness.BadInput)
	w.Must("scale", w.Name, "web", "2")
	requireReleases(t, w, newestK3s, newestK3s, newestK3s)
	w.RequireRunning(1, 2)
}
