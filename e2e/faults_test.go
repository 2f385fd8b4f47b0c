package e2e_test

import (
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

func TestRetriesGoingForwardAreBounded(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Inject("error:code=unavailable,method=POST,path=/servers")

	w.Fails("create", "-f", w.File(single)).Says(`step "[^"]*server`, "unavailable", "try again")

	require.Greater(t, len(w.Requests("POST /servers")), 1)
	require.Less(t, len(w.Requests("POST /servers")), 40)
	w.RequireGone(harness.Snapshot{})
}

// passingFaults are those that a create and a delete must get past.
type passingFaults struct {
	name                   string
	keys                   string
	controlPlanes, workers int
	faults                 []string
	// replaced is how many servers are thrown away.
	replaced int
}

func (c passingFaults) endInSuccess(t *testing.T) {
	w := harness.Start(t, deadlinesFor(c.faults...)...)
	w.Inject(c.faults...)

	w.Create(c.keys + harness.Pools(c.controlPlanes, c.workers))

	w.RequireRunning(c.controlPlanes, c.workers)
	requireNoDuplicates(t, w)
	require.Equal(t, c.controlPlanes+c.workers+c.replaced, w.Made("/servers"), "servers ordered")
	w.Delete()
	w.RequireGone(harness.Snapshot{})
}

func TestLostRepliesMakeNoDuplicate(t *testing.T) {
	passingFaults{keys: coreOS, controlPlanes: 3, faults: append(
		append(onEach("lost-reply:method=POST,times=1", ""), onEach("lost-reply:method=DELETE,times=1", "/*")...),
		"lost-reply:path=/servers/*/actions/enable_rescue,times=1", "lost-reply:path=/servers/*/actions/poweron,times=1",
	)}.endInSuccess(t)
}
