//go:build full

package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim/hetzner"
)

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
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(old + balanced)
	w.Inject("bad-release:server=*-control-2,version=" + newestK3s)

	w.Fails("apply", "-f", w.File("kubernetes: {version: 1.36}\n"+balanced)).Says(w.Node("control-2"))
	w.Must("scale", w.Name, "web", "1")

	require.NoError(t, w.Kubernetes().UnsupportedSkew())
	w.Fails("status", w.Name, "--check").Says("3 of 4 nodes do not run v1.36")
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
