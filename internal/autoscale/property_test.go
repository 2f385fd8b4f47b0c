package autoscale_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/autoscale"
)

func randomWorld(seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := newWorld()
	w.web.Max, w.web.Min = 100, random.IntN(3)
	for i := range random.IntN(8) {
		name := fmt.Sprint("node-", i)
		w.webNodes(name)
		w.run(random.IntN(4), "app", name, fmt.Sprint(100+random.IntN(900), "m"))
	}
	return w
}

func TestGrowAsksOnce(t *testing.T) {
	for seed := range uint64(200) {
		w, random := randomWorld(seed), rand.New(rand.NewPCG(seed, 1))
		for i := range 1 + random.IntN(6) {
			app := fmt.Sprint("app-", i)
			traits := []trait{tolerant, hostPort, avoids(app, corev1.LabelHostname)}
			w.run(1+random.IntN(5), app, pending, fmt.Sprint(random.IntN(4500), "m"), traits[random.IntN(len(traits))])
		}
		present, count := len(w.web.Nodes), autoscale.Grow(w.Snapshot, w.pools)["web"]
		for i := present; i < count; i++ {
			w.web.Nodes = append(w.web.Nodes, fmt.Sprint("new-", i))
		}
		require.Empty(t, autoscale.Grow(w.Snapshot, w.pools), "seed %d, while the servers boot", seed)

		w.web.Nodes = w.web.Nodes[:present]
		for i := present; i < count; i++ {
			w.webNodes(fmt.Sprint("new-", i))
		}
		require.Empty(t, autoscale.Grow(w.Snapshot, w.pools), "seed %d, before the scheduler has looked again", seed)
	}
}

func TestWhatStaysHoldsEveryPod(t *testing.T) {
	removed := 0
	for seed := range uint64(200) {
		w := randomWorld(seed)
		unneeded := autoscale.Unneeded(w.Snapshot, w.pools)
		removed += len(unneeded)
		staying := len(w.Nodes) - len(unneeded)
		var requested int64
		for _, pod := range w.Pods {
			requested += pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
		require.LessOrEqual(t, requested, int64(staying)*4000, "seed %d", seed)
		require.GreaterOrEqual(t, staying, min(w.web.Min, len(w.Nodes)), "seed %d", seed)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(unneeded))), len(unneeded), "seed %d", seed)
	}
	require.Positive(t, removed)
}

// Each node has 100 pods, or would have. Each pod has a budget and avoids the other nine of its app.
func BenchmarkDecisions(b *testing.B) {
	build := func(nodes int, running bool) *world {
		w := newWorld()
		w.web.Max = nodes
		for i := range nodes * 100 {
			app, node := fmt.Sprint("app-", i/10), pending
			if running {
				node = fmt.Sprint("node-", i%nodes)
			}
			if running && i < nodes {
				w.webNodes(node)
			}
			if i%10 == 0 {
				w.budget(app, 10)
			}
			w.run(1, app, node, "15m", avoids(app, corev1.LabelHostname))
		}
		return w
	}
	for _, nodes := range []int{25, 50, 100} {
		waiting, running := build(nodes, false), build(nodes, true)
		b.Run(fmt.Sprintf("Grow/%d nodes", nodes), func(b *testing.B) {
			for b.Loop() {
				require.NotEmpty(b, autoscale.Grow(waiting.Snapshot, waiting.pools))
			}
		})
		b.Run(fmt.Sprintf("Unneeded/%d nodes", nodes), func(b *testing.B) {
			for b.Loop() {
				require.NotEmpty(b, autoscale.Unneeded(running.Snapshot, running.pools))
			}
		})
	}
}
