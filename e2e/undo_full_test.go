//go:build full

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func TestUndoOutlastsAnOutage(t *testing.T) {
	w := harness.Start(t).With("SLIPWAY_TIME_SCALE=0.001")
	w.Inject("failed-action:command=create_server", "error:code=unavailable,method=DELETE,path=/networks/*,times=30")

	w.Fails("create", "-f", w.File(single)).Says("nothing is left")

	w.RequireGone(harness.Snapshot{})
}

func TestFailedUndoSaysWhatIsLeftAndDeleteFinishesIt(t *testing.T) {
	w := harness.Start(t)
	w.Inject("corrupt-download:file=k3s")
	unlock, err := w.API.Inject(hetzner.ErrorReply{Method: "DELETE", Path: "/servers/*", Code: "resource_locked"})
	require.NoError(t, err)

	w.Fails("create", "-f", w.File(single)).Says("SHA-256", "resource_locked", `(?s)left.*server `+w.Name+"-control-1", "slipway delete "+w.Name)
	require.Equal(t, "failed", w.Status().Phase)

	unlock()
	w.Delete()
	w.RequireGone(harness.Snapshot{})
}

func TestKeepOnFailureKeepsAllUntilDelete(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	before := w.AddNeighbours()
	w.Inject("never-rolls-out:workload=hcloud-csi-controller")

	w.Fails("create", "-f", w.File(pair), "--keep-on-failure").Says("hcloud-csi-controller", "billed", "slipway delete "+w.Name)

	require.Empty(t, w.Requests("DELETE /*/*"))
	require.Equal(t, "failed", w.Status().Phase)
	w.Must("status", w.Name).Says("hcloud-csi-controller")
	w.Must("resources", w.Name).Says(w.Name+"-control-1", w.Name+"-web-1")
	w.Must("kubeconfig", w.Name).Says("server: https://")
	_, kept := kubernetes.Get[*appsv1.Deployment](w.Kubernetes(), "kube-system", "hcloud-csi-controller")
	require.True(t, kept)

	w.Delete()
	w.RequireGone(before)
}
