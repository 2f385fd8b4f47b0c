//go:build full

package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestAutoscaledServerThatNeverJoinsIsReportedAndRemoved(t *testing.T) {
	w := harness.Start(t)
	w.Create(autoscaled)
	w.Inject("program-fails:program=systemctl start,server=*-web-*")

	w.Apply(shop(1))

	w.AwaitEnd("autoscale")
	w.Fails("status", w.Name, "--check").Says("the last autoscale failed", w.Node("web-1"))
	w.RequireServers("control-1")
}

func TestAutoscaleGrowsWhereThePodMustRun(t *testing.T) {
	w := harness.Start(t)
	w.Create(strings.Replace(autoscaled, "autoscale:", "locations: [fsn1, nbg1], autoscale:", 1))

	w.Apply(strings.Replace(shop(1), "nodeSelector: {", "nodeSelector: {topology.kubernetes.io/region: nbg1, ", 1))

	nodes := w.AwaitEnd("autoscale").Pool("web").Nodes
	require.Len(t, nodes, 1)
	require.Equal(t, "nbg1", nodes[0].Location)
}

func TestAutoRepairHoldsBackWhenTheFaultIsElsewhere(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(repaired)
	before := w.Servers()
	warns := func(text string) func(harness.Status) bool {
		return func(s harness.Status) bool { return strings.Contains(strings.Join(s.Warnings, "\n"), text) }
	}

	hang(t, w, "web-1")
	hang(t, w, "web-2")
	w.AwaitStatus("it holds back", warns("autoRepair holds back: 2 of 3 nodes"))
	w.PowerOff(before["control-1"])
	require.Equal(t, "degraded", w.AwaitStatus("the API is missed", warns("no control plane answers")).Phase)

	require.Equal(t, before, w.Servers())
	require.Equal(t, 3, w.Made("/servers"), "servers ordered")
}

func TestAutoRepairReplacesASickNodeAndAMissingOne(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(repaired)
	awaitOnly := func(names ...string) {
		w.AwaitStatus("the node is replaced", func(s harness.Status) bool {
			return s.Operation == nil && slices.ContainsFunc(s.Nodes(), func(n harness.Node) bool { return n.Name == w.Node(names[len(names)-1]) })
		})
		w.RequireServers(names...)
		w.RequireRunning(1, 2)
	}

	hang(t, w, "web-1")
	awaitOnly("control-1", "web-2", "web-3")

	w.RemoveServer(w.Servers()["web-2"])
	awaitOnly("control-1", "web-3", "web-4")
}
