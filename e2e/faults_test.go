package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

var collections = []string{"/networks", "/firewalls", "/placement_groups", "/ssh_keys", "/load_balancers", "/servers"}

// onEach writes a fault once for each collection, and for the paths below it that a suffix names.
func onEach(fault, suffix string) (faults []string) {
	for _, collection := range collections {
		faults = append(faults, fault+",path="+collection+suffix)
	}
	return faults
}

// deadlinesFor shortens them only for the faults that nothing but a deadline reveals.
func deadlinesFor(faults ...string) []harness.Option {
	for _, fault := range faults {
		if strings.HasPrefix(fault, "never-") || strings.HasPrefix(fault, "wrong-host-key") {
			return []harness.Option{harness.ShortDeadlines}
		}
	}
	return nil
}

// requireNoDuplicates holds for a cluster that is alone in its project.
func requireNoDuplicates(t *testing.T, w *harness.World) {
	t.Helper()
	status := w.Status()
	pools := 0
	for _, pool := range status.Pools {
		pools += min(pool.Count, 1)
	}
	counts := map[string]int{}
	for _, r := range w.Inventory() {
		counts[r.Kind]++
	}
	require.LessOrEqual(t, counts["load_balancer"], 1)
	delete(counts, "load_balancer")
	nodes := len(status.Nodes())
	require.Equal(t, map[string]int{
		"network": 1, "ssh_key": 1, "firewall": pools, "placement_group": pools, "server": nodes, "primary_ip": 2 * nodes,
	}, counts)
	require.Len(t, w.Clusters.All(), 1, "a cluster is founded once")
}

func TestPassingFaultsEndInSuccess(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name                   string
		keys                   string
		controlPlanes, workers int
		faults                 []string
		// replaced is how many servers are thrown away.
		replaced int
	}{
		{name: "errors", controlPlanes: 3, faults: append(
			append(onEach("error:code=server_error,method=POST,times=2", ""), onEach("error:code=locked,method=DELETE,times=2", "/*")...),
			"error:code=bad_gateway,path=/server_types,times=1", "error:code=rate_limit_exceeded,path=/actions,times=3")},
		{name: "lost replies", keys: coreOS, controlPlanes: 3, faults: append(
			append(onEach("lost-reply:method=POST,times=1", ""), onEach("lost-reply:method=DELETE,times=1", "/*")...),
			"lost-reply:path=/servers/*/actions/enable_rescue,times=1", "lost-reply:path=/servers/*/actions/poweron,times=1")},
		{name: "failed actions", keys: coreOS, controlPlanes: 3, replaced: 1, faults: []string{
			"failed-action:command=create_server,times=1", "failed-action:command=create_load_balancer,times=1",
			"failed-action:command=enable_rescue,times=1", "failed-action:command=delete_server,times=1"}},
		{name: "dropped SSH", keys: coreOS, controlPlanes: 1, workers: 1, faults: []string{
			"drops-ssh:program=dd,times=1", "drops-ssh:program=systemctl --no-block reboot,times=1",
			"drops-ssh:program=systemctl restart sshd,times=1", "drops-ssh:program=modprobe,times=1", "drops-ssh:program=systemctl enable,times=2"}},
		{name: "dropped SSH under kubeadm", keys: kubeadm, controlPlanes: 1, workers: 1, faults: []string{
			"drops-ssh:program=kubeadm init,times=1", "drops-ssh:program=kubeadm join,times=1"}},
		{name: "a download and a unit fail once", controlPlanes: 1, workers: 1, faults: []string{
			"program-fails:program=curl,times=1", "unit-fails:unit=k3s,times=1"}},
		{name: "a server misses rescue", keys: coreOS, controlPlanes: 1, replaced: 1, faults: []string{"misses-rescue:times=1"}},
		{name: "a worker never boots", controlPlanes: 1, workers: 1, replaced: 1, faults: []string{"never-boots:server=*-web-1,times=1"}},
		{name: "the first control plane never boots", controlPlanes: 3, replaced: 1, faults: []string{"never-boots:server=*-control-1,times=1"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := harness.Start(t, deadlinesFor(c.faults...)...)
			w.Inject(c.faults...)

			w.Create(c.keys + harness.Pools(c.controlPlanes, c.workers))

			w.RequireRunning(c.controlPlanes, c.workers)
			requireNoDuplicates(t, w)
			require.Equal(t, c.controlPlanes+c.workers+c.replaced, w.Made("/servers"), "servers ordered")
			w.Delete()
			w.RequireGone(harness.Snapshot{})
		})
	}
}

func TestCreateThatOutlastsTheClientsTimeoutIsNotRepeated(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Hold(harness.Reply("POST /servers"))

	w.Create(pair)

	w.RequireRunning(1, 1)
	require.Len(t, w.Requests("POST /servers"), 2)
}

func TestManyServersAreOrderedFewAtOnceAndTenToAGroup(t *testing.T) {
	const servers = 22
	w := harness.Start(t)
	// No server gets further than its order, which keeps the test cheap.
	actions := w.Hold(harness.Request("GET /actions"))
	orders := w.Hold(harness.Request("POST /servers"))
	w.Must("create", "-f", w.File(harness.Pools(1, servers-1)), "--detach")
	orders.Await()
	w.Eventually("every node wants its server", func() bool {
		return !slices.ContainsFunc(w.Status().Nodes(), func(node harness.Node) bool { return node.Phase == "pending" })
	})
	orders.Open()
	w.Eventually("every server is ordered", func() bool { return len(w.All("server")) == servers })

	require.Less(t, orders.Peak(), servers)
	groups, err := w.Cloud.PlacementGroup.All(t.Context())
	require.NoError(t, err)
	var sizes []int
	for _, group := range groups {
		sizes = append(sizes, len(group.Servers))
	}
	require.ElementsMatch(t, []int{1, 10, 10, 1}, sizes)

	w.Must("cancel", w.Name, "--detach")
	actions.Open()
	w.Fails("watch", w.Name).Says("cancelled")
	w.RequireGone(harness.Snapshot{})
}

func TestRetriesGoingForwardAreBounded(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Inject("error:code=unavailable,method=POST,path=/servers")

	w.Fails("create", "-f", w.File(single)).Says(`step "[^"]*server`, "unavailable", "try again")

	require.Greater(t, len(w.Requests("POST /servers")), 1)
	require.Less(t, len(w.Requests("POST /servers")), 40)
	w.RequireGone(harness.Snapshot{})
}
