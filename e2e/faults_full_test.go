//go:build full

package e2e_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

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

func TestCreateThatOutlastsTheClientsTimeoutIsNotRepeated(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Hold(harness.Reply("POST /servers"))

	w.Create(pair)

	w.RequireRunning(1, 1)
	require.Len(t, w.Requests("POST /servers"), 2)
}

func TestPassingFaultsEndInSuccess(t *testing.T) {
	t.Parallel()
	for _, c := range []passingFaults{
		{name: "errors", controlPlanes: 3, faults: append(
			append(onEach("error:code=server_error,method=POST,times=2", ""), onEach("error:code=locked,method=DELETE,times=2", "/*")...),
			"error:code=bad_gateway,path=/server_types,times=1", "error:code=rate_limit_exceeded,path=/actions,times=3")},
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
		t.Run(c.name, c.endInSuccess)
	}
}
