package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim/hetzner"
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

func TestKeysRollNewNodeFirst(t *testing.T) {
	w := harness.Start(t)
	w.Create(harness.Pools(1, 2))
	runShop(w, 2)
	w.Apply(shopBudget(1))
	controlPlane := w.Servers()["control-1"]
	file := loneControlPlane + "  - {name: web, type: cx43, count: 2, os: {image: fedora-coreos}}"

	apply, gate := w.BeginUntil(harness.Request("DELETE /servers/*"), "apply", "-f", w.File(file), "--yes")
	require.Contains(t, w.Kubernetes().ReadyNodes(), w.Node("web-3"))
	gate.Open()

	apply.Wait().Exits(harness.Done)
	runShop(w, 2)
	for _, node := range w.RequireRunning(1, 2).Pool("web").Nodes {
		require.Equal(t, "cx43 with fedora-coreos", node.Type+" with "+w.Machines.Machine(node.Name).Image())
	}
	require.Equal(t, controlPlane, w.Servers()["control-1"])
	require.Empty(t, w.Plan(file).Changes)
}

func TestClusterMovesToAnotherLocation(t *testing.T) {
	w := harness.Start(t)
	w.Create(balanced)
	w.Apply(keepsake)

	w.Fails("apply", "-f", w.File("location: ash\n"+balanced), "--yes").Says("network zone")
	w.Fails("apply", "-f", w.File(kubeadm+balanced), "--yes").Says("kubernetes.distribution cannot change")
	w.Fails("apply", "-f", w.File("location: nbg1\n"+balanced)).Says("API's address moves")
	w.Change("location: nbg1\n"+balanced, "--yes")

	for _, node := range w.RequireRunning(3, 0).Nodes() {
		require.Equal(t, "nbg1", node.Location)
	}
	requireSameCluster(t, w)
	balancers, err := w.Cloud.LoadBalancer.All(t.Context())
	require.NoError(t, err)
	require.Len(t, balancers, 1)
	require.Equal(t, "nbg1", balancers[0].Location.Name)
}

func TestFileThatWouldUndoAScaleAsksFirst(t *testing.T) {
	w := harness.Start(t)
	temporal := w.Temporal()
	w.Create(pair)
	w.Must("scale", w.Name, "web", "0", "--yes")

	w.Fails("apply", "-f", w.File(pair)).Says("scaled to 0", "--yes")
	w.Signal(temporal, "apply", w.Must("validate", "-f", w.File(pair), "-o", "json").Stdout)
	require.Equal(t, 1, w.AwaitVerdicts(2).Requests.Refused)
	w.RequireServers("control-1")

	w.OnTerminal(w.Name, "apply", "-f", w.File(pair)).Exits(harness.Done)
	w.RequireRunning(1, 1)
}

func TestApplyMendsDrift(t *testing.T) {
	w := harness.Start(t)
	ctx, file := t.Context(), harness.Pools(3, 2)
	w.Create(file)
	w.Apply(keepsake)
	servers := w.Servers()
	w.RemoveServer(servers["control-1"])
	w.RemoveServer(servers["web-1"])
	w.PowerOff(servers["web-2"])
	for _, firewall := range w.Owned("firewall") {
		// With no rules, slipway is locked out too.
		actions, _, err := w.Cloud.Firewall.SetRules(ctx, &hcloud.Firewall{ID: firewall.ID}, hcloud.FirewallSetRulesOpts{Rules: []hcloud.FirewallRule{}})
		require.NoError(t, err)
		require.NoError(t, w.Cloud.Action.WaitFor(ctx, actions...))
	}

	w.Change(file).Says("apply of " + w.Name + " is done")

	w.RequireServers("control-2", "control-3", "control-4", "web-2", "web-3")
	w.RequireRunning(3, 2)
	requireSameCluster(t, w)
}

func TestApplyReplacesADeletedLoadBalancer(t *testing.T) {
	w := harness.Start(t)
	file := harness.Pools(3, 1)
	w.Create(file)
	w.RemoveLoadBalancer(w.Owned("load_balancer")[0].ID)

	w.Fails("scale", w.Name, "web", "2").Says("load balancer is gone", "Nothing was changed")
	w.Change(file, "--yes")

	require.Len(t, w.Owned("load_balancer"), 1)
	w.Eventually("every node is back", func() bool { return len(w.Kubernetes().ReadyNodes()) == 4 })
	require.Contains(t, readFile(t, w.Kubeconfig), "server: "+w.Status().Endpoint+"\n")
}

func TestApplyResumesAKeptCreate(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, fault string }{
		{"before the founding", "program-fails:program=curl,server=*-control-1,times=9"},
		{"after the founding", "program-fails:program=systemctl start,server=*-web-1,times=9"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := harness.Start(t)
			w.Inject(c.fault)
			w.Fails("create", "-f", w.File(pair), "--keep-on-failure").Says("`slipway apply` resumes")
			w.Fails("scale", w.Name, "web", "2").Says("create has failed")
			id := w.Status().ID

			w.Change(pair)

			require.Equal(t, id, w.RequireRunning(1, 1).ID)
			require.Len(t, w.Clusters.All(), 1, "clusters founded")
			require.Contains(t, readFile(t, w.Kubeconfig), w.Name)
		})
	}
}

func TestWithdrawnTypeStopsOnlyNewServers(t *testing.T) {
	w := harness.Start(t)
	w.Create(pair)
	_, err := w.API.Inject(hetzner.Withdrawal{ServerType: "cx33"})
	require.NoError(t, err)

	w.Must("plan", "-f", w.File("labels: {team: web}\n"+pair)).Says("Warning:.*cx33")
	w.Change("labels: {team: web}\n" + pair)
	w.Fails("scale", w.Name, "web", "2").Says("cx33", "Nothing was changed")

	w.RequireRunning(1, 1)
	w.Delete()
	w.RequireGone(harness.Snapshot{})
}

func TestFailedMoveKeepsTheLoadBalancerAndTheLocation(t *testing.T) {
	w := harness.Start(t)
	w.Create(balanced)
	runDatabase(w)
	before := w.Status()
	w.Inject("quota:resource=load_balancers,limit=1")
	moved := w.File("location: nbg1\n" + balanced)

	w.Fails("apply", "-f", moved, "--yes").Says("volume cannot leave its location: default/data")
	w.Fails("apply", "-f", moved, "--yes", "--force").Says("load.balancer.limit")

	after := w.RequireRunning(3, 0)
	require.Equal(t, before.Endpoint+" in fsn1", after.Endpoint+" in "+after.Location)
	require.Empty(t, w.Plan(balanced).Changes)
}

func TestResourcesThatLostTheirLabelsAreNotTakenForGone(t *testing.T) {
	w := harness.Start(t)
	w.Create(balanced)
	endpoint := w.Status().Endpoint
	for _, r := range w.Inventory() {
		if r.Labels["slipway/id"] != "" {
			request, err := w.Cloud.NewRequest(t.Context(), http.MethodPut, fmt.Sprintf("/%ss/%d", r.Kind, r.ID), strings.NewReader(`{"labels": {}}`))
			require.NoError(t, err)
			_, err = w.Cloud.Do(request, nil)
			require.NoError(t, err)
		}
	}

	w.Change(balanced)

	require.Equal(t, endpoint, w.RequireRunning(3, 0).Endpoint)
	w.Delete()
	w.RequireGone(harness.Snapshot{})
}

func TestHalfFinishedChangeOfVersionBuildsNoNewerWorker(t *testing.T) {
	w := harness.Start(t)
	file := func(version string) string { return "kubernetes: {version: " + version + "}\n" + balanced }
	w.Create(file("1.35"))
	w.Inject("program-fails:program=curl,server=*-control-5")

	w.Fails("apply", "-f", w.File(file("1.36")), "--yes").Says(w.Node("control-5"))
	w.Must("scale", w.Name, "web", "1")

	require.NoError(t, w.Kubernetes().UnsupportedSkew())
	w.Fails("status", w.Name, "--check").Says("1 of 4 nodes do not run v1.35")
}
