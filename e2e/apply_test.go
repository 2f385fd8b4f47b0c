package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

const loneControlPlane = "pools:\n  - {name: control, role: control-plane, type: cx23}\n"

func TestPlanPricesAClusterAndMakesNothing(t *testing.T) {
	w := harness.Start(t)
	planned := w.Plan(pair)
	require.Empty(t, w.Changes())
	require.Zero(t, planned.Cost.Before)

	w.Change(pair)

	w.RequireRunning(1, 1)
	grown := w.Plan(harness.Pools(1, 3))
	require.Equal(t, planned.Cost.After, grown.Cost.Before)
	require.Greater(t, grown.Cost.After, grown.Cost.Before)
	require.Empty(t, grown.Hazards)
	w.Must("plan", "-f", w.File(harness.Pools(1, 3))).Says(`add +node `+w.Node("web-3"), `Monthly cost: [\d.]+ EUR now`)
}

func TestPoolsAreKeyedByName(t *testing.T) {
	w := harness.Start(t)
	const a, b, c = "  - {name: a, type: cx23}\n", "  - {name: b, type: cx23}\n", "  - {name: c, type: cx23}\n"
	w.Create(loneControlPlane + a + b + c)
	staying := w.Servers()
	delete(staying, "b-1")

	require.Empty(t, w.Plan(loneControlPlane+c+a+b).Changes)
	require.Equal(t, "node "+w.Node("b-1"), w.Plan(loneControlPlane + a + c).Changes[0].Subject)
	w.Fails("apply", "-f", w.File(loneControlPlane+a+c)).Says(w.Node("b-1")+" is deleted", "--yes")
	w.RequireRunning(1, 3)

	w.Change(loneControlPlane+a+c, "--yes")
	require.Equal(t, staying, w.Servers())
	require.Len(t, w.RequireRunning(1, 2).Pools, 3)
}

func TestKeysChangeInPlace(t *testing.T) {
	w := harness.Start(t)
	w.Create("labels: {team: a, old: x}\n" + loneControlPlane + `  - {name: web, type: cx33, nodeLabels: {old: x}, taints: ["old:PreferNoSchedule"]}`)
	before := w.Servers()

	w.Change("labels: {team: b}\naddons: {csi: {enabled: false}}\n"+loneControlPlane+
		`  - {name: web, type: cx33, labels: {tier: web}, nodeLabels: {new: y}, taints: ["new:PreferNoSchedule"]}`, "--yes")

	require.Equal(t, before, w.Servers())
	for _, kind := range []string{"server", "network", "firewall", "placement_group", "ssh_key"} {
		for _, r := range w.Owned(kind) {
			require.Equal(t, "b", r.Labels["team"], r.Name)
			require.NotContains(t, r.Labels, "old", r.Name)
			require.Equal(t, r.ID == before["web-1"] && kind == "server", r.Labels["tier"] == "web", r.Name)
		}
	}
	node, _ := kubernetes.Get[*corev1.Node](w.Kubernetes(), "", w.Node("web-1"))
	require.Equal(t, "y", node.Labels["new"])
	require.NotContains(t, node.Labels, "old")
	require.Equal(t, []corev1.Taint{{Key: "new", Effect: corev1.TaintEffectPreferNoSchedule}}, node.Spec.Taints)
	w.Eventually("the CSI driver is gone", func() bool {
		for _, pod := range w.Kubernetes().Pods("kube-system") {
			if pod.Workload == "hcloud-csi-controller" || pod.Workload == "hcloud-csi-node" {
				return false
			}
		}
		return true
	})
}
