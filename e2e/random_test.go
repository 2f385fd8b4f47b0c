package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/e2e/harness"
)

var (
	firstSeed = flag.Uint64("seed", 3, "the first seed of TestRandomChanges")
	seeds     = flag.Uint64("seeds", 1, "how many seeds TestRandomChanges tries")
)

// A seed fixes the requests and the pauses between them. Where in an operation each lands is up to the machine.
func TestRandomChanges(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := harness.Start(t)
			foreign := w.AddNeighbours()
			u := &restlessUser{World: w, t: t, temporal: w.Temporal(), Rand: rand.New(rand.NewPCG(seed, 0))}
			u.keys = []string{"", kubeadm}[seed%2]
			w.Create(u.keys + pair)
			w.Apply(keepsake)

			for range 2 {
				for range 4 {
					u.act()
					time.Sleep(time.Duration(u.IntN(1500)) * time.Millisecond)
				}
				require.Zero(t, w.AwaitVerdicts(u.requests).Requests.Failed, "failed requests")
				requireAsDesired(t, w, u.temporal)
			}

			w.Delete()
			w.RequireGone(foreign)
		})
	}
}

type restlessUser struct {
	*harness.World
	*rand.Rand
	t        *testing.T
	temporal client.Client
	keys     string
	requests int
}

func (u *restlessUser) act() {
	name, payload := "cancel", "null"
	switch u.IntN(7) {
	case 0, 1:
		file := u.Must("validate", "-f", u.File(u.randomFile()), "-o", "json").Stdout
		name, payload = "apply", strings.Replace(file, "{", `{"slipway": {"yes": true},`, 1)
	case 2, 3:
		name, payload = "scale", fmt.Sprintf(`{"pool": %q, "count": %d}`, u.oneOf("web", "web", "batch", "control"), u.IntN(4))
	case 4:
		nodes := u.Status().Nodes()
		name, payload = "replace", fmt.Sprintf(`{"node": %q}`, nodes[u.Int()%len(nodes)].Name)
	}
	u.t.Logf("signal %s %s", name, strings.Join(strings.Fields(payload), " "))
	u.Signal(u.temporal, name, payload)
	u.requests++
}

func (u *restlessUser) randomFile() string {
	return u.keys + "labels: {team: " + u.oneOf("a", "b") + "}\npools:\n" +
		"  - {name: control, role: control-plane, type: " + u.oneOf("cx23", "cx23", "cx33") + ", count: " + u.oneOf("1", "1", "3") + "}\n" +
		"  - {name: web, type: " + u.oneOf("cx33", "cx43") + ", count: " + u.oneOf("0", "1", "2") + ", nodeLabels: {tier: " + u.oneOf("a", "b") + "}}\n" +
		u.oneOf("", `  - {name: batch, type: cx23, taints: ["batch:NoSchedule"], locations: [`+u.oneOf("fsn1", "nbg1")+"]}\n")
}

func (u *restlessUser) oneOf(choices ...string) string { return choices[u.IntN(len(choices))] }

// requireAsDesired holds Hetzner, Kubernetes and etcd to the desired state on record.
func requireAsDesired(t *testing.T, w *harness.World, temporal client.Client) {
	t.Helper()
	w.Eventually("every pod runs", func() bool { return allRun(w.Kubernetes().Pods("kube-system")) })
	status := w.Status()
	controlPlanes := status.Pool("control").Count
	require.Equal(t, 1, controlPlanes%2, "control planes, modulo two")
	w.RequireRunning(controlPlanes, len(status.Nodes())-controlPlanes)
	requireSameCluster(t, w)
	requireNoneCordoned(t, w)
	require.Empty(t, harness.JSON[harness.Plan](w.Must("plan", "-f", w.DesiredFile(temporal), "-o", "json")).Changes, "the second plan")
}
