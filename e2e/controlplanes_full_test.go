//go:build full

package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

// eachDistribution runs a test in a world for each, with the keys that choose it.
func eachDistribution(t *testing.T, test func(t *testing.T, w *harness.World, keys string)) {
	t.Parallel()
	for name, keys := range map[string]string{"k3s": "", "kubeadm": kubeadm} {
		t.Run(name, func(t *testing.T) { test(t, harness.Start(t), keys) })
	}
}

func TestDeadFounderLeavesEtcdBeforeItsSuccessorJoins(t *testing.T) {
	eachDistribution(t, func(t *testing.T, w *harness.World, keys string) {
		w.Create(keys + balanced)
		w.Apply(keepsake)
		endpoint := w.Status().Endpoint
		founder := strings.TrimPrefix(w.Kubernetes().EtcdMembers()[0].Node, w.Name+"-")
		w.PowerOff(w.Servers()[founder])
		w.Fails("scale", w.Name, "control", "5").Says(founder+" is down", "slipway replace")

		replace, gate := w.BeginUntil(harness.Command("*-control-4", "curl"), "replace", w.Name, founder, "--yes")
		require.Len(t, w.Kubernetes().EtcdMembers(), 3, "etcd's members before the new server is prepared")
		gate.Open()

		replace.Wait().Exits(harness.Done)
		require.Equal(t, endpoint, w.RequireRunning(3, 0).Endpoint)
		require.NotContains(t, w.Servers(), founder)
		requireSameCluster(t, w)
	})
}

func TestLoneControlPlaneIsReplacedGrownAndShrunk(t *testing.T) {
	eachDistribution(t, func(t *testing.T, w *harness.World, keys string) {
		w.Create(keys + pair)
		w.Apply(keepsake)
		w.Kubernetes().ExpireBootstrapTokens()
		requireAPI := func(status harness.Status, loadBalancers int) {
			t.Helper()
			requireSameCluster(t, w)
			require.Len(t, w.Owned("load_balancer"), loadBalancers)
			require.Contains(t, readFile(t, w.Kubeconfig), "server: "+status.Endpoint+"\n")
		}

		w.Fails("replace", w.Name, "control-1").Says("API's address moves")
		w.Must("replace", w.Name, "control-1", "--yes")
		requireAPI(w.RequireRunning(1, 1), 0)

		w.Must("scale", w.Name, "control", "3", "--yes")
		requireAPI(w.RequireRunning(3, 1), 1)

		w.Must("scale", w.Name, "control", "1", "--yes")
		requireAPI(w.RequireRunning(1, 1), 0)
		w.Change(keys + harness.Pools(1, 2))
		w.RequireRunning(1, 2)
	})
}

func TestControlPlaneThatCannotJoinIsUndoneAndTheOldOneStays(t *testing.T) {
	w := harness.Start(t)
	w.Create(kubeadm + balanced)
	w.Apply(keepsake)
	before := w.Servers()
	w.Inject("program-fails:program=kubeadm join,server=*-control-4")

	w.Fails("replace", w.Name, "control-1", "--yes").Says(w.Node("control-4"), "kubeadm")

	require.Equal(t, before, w.Servers())
	w.RequireRunning(3, 0)
	requireSameCluster(t, w)
}

func TestCancelNeverLeavesAnEvenNumberOfControlPlanes(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	w.Apply(keepsake)
	scale, gate := w.BeginUntil(harness.Command("*-control-3", "curl"), "scale", w.Name, "control", "5", "--yes")

	w.Must("cancel", w.Name, "--detach")
	gate.Open()

	scale.Wait().Exits(harness.Failed).Says("cancelled", "control has 3 nodes")
	w.RequireRunning(3, 0)
	requireSameCluster(t, w)
}

func TestCancelWaitsForTheSuccessorOfAMemberThatHasLeft(t *testing.T) {
	w := harness.Start(t)
	w.Create(balanced)
	w.PowerOff(w.Servers()["control-2"])
	replace, gate := w.BeginUntil(harness.Request("DELETE /servers/*"), "replace", w.Name, "control-2", "--yes")

	w.Must("cancel", w.Name, "--detach")
	gate.Open()

	replace.Wait()
	w.RequireRunning(3, 0)
}

func TestLostQuorumIsSaidPlainlyAndTheClusterCanStillBeDeleted(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	w.RemoveServer(w.Servers()["control-1"])

	w.Fails("replace", w.Name, "control-1", "--yes").Says("etcd's quorum", "slipway restore", "Nothing was changed")

	require.Equal(t, 1, w.Made("/servers"), "servers ordered")
	w.Delete()
	w.RequireGone(harness.Snapshot{})
}
