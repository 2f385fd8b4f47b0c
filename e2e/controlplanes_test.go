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
