package autoscale_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/autoscale"
)

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// The world has a static node with 2 CPUs free, and the node a of the pool web.
func TestUnneededNode(t *testing.T) {
	scratch := mounts(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	hostPath := mounts(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}})
	with := func(traits ...trait) func(*world) { return func(w *world) { w.run(1, "app", "a", "1", traits...) } }
	onBoth := func(shared trait) func(*world) {
		return func(w *world) { w.run(1, "app", "a", "0", shared); w.run(1, "app", "static", "0", shared) }
	}
	goes := map[string]func(*world){
		"empty":                        func(*world) {},
		"its pod fits elsewhere":       with(),
		"only DaemonSets":              func(w *world) { w.run(1, "logs", "a", "3", daemon, hostPath) },
		"scratch space in memory":      with(mounts(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}})),
		"scratch space, safe to evict": with(scratch, annotated(safeToEvict, "true")),
		"the budget allows it":         func(w *world) { with()(w); w.budget("app", 1) },
		"a volume that can follow":     func(w *world) { with(claims("data"))(w); w.volume("data", hetznerDisk, zone, "fsn1") },
		"its pod stays spread":         with(spread),
		"it avoids only itself":        with(avoids("app", zone)),
		"a hopeless pod is pending":    func(w *world) { w.run(1, "huge", pending, "64") },
	}
	stays := map[string]func(*world){
		"half its CPU is used":        func(w *world) { w.run(2, "app", "a", "1") },
		"half its memory is used":     with(asks("memory", "4Gi")),
		"no room elsewhere":           func(w *world) { with()(w); w.run(1, "db", "static", "1500m") },
		"the other node is cordoned":  func(w *world) { with()(w); w.Nodes[0].Spec.Unschedulable = true },
		"the other node is tainted":   func(w *world) { with()(w); w.Nodes[0].Spec.Taints = dedicated },
		"its pod selects the pool":    with(selects("pool", "web")),
		"its pod has no controller":   with(func(p *corev1.Pod) { p.OwnerReferences = nil }),
		"its pod follows another":     with(follows("db")),
		"scratch space":               with(scratch),
		"a host path":                 with(hostPath),
		"not safe to evict":           with(annotated(safeToEvict, "false")),
		"a local volume, not mounted": func(w *world) { w.volume("data", localDisk, corev1.LabelHostname, "a") },
		"a volume that cannot follow": func(w *world) { with(claims("data"))(w); w.volume("data", hetznerDisk, "pool", "web") },
		"the budget is spent":         func(w *world) { with()(w); w.budget("app", 0) },
		"two budgets":                 func(w *world) { with()(w); w.budget("app", 1); w.budget("app", 1) },
		"its host port is taken":      onBoth(hostPort),
		"anti-affinity":               onBoth(avoids("app", corev1.LabelHostname)),
		"the spread might break":      onBoth(spread),
		"at Min":                      func(w *world) { w.web.Min = 1 },
		"the rest of Min is dead":     func(w *world) { w.web.Min = 1; setReady(w.node(w.web, "b"), corev1.ConditionUnknown, time.Hour) },
		"a pod is pending":            func(w *world) { w.run(1, "app", pending, "3") },
		"cordoned":                    func(w *world) { w.Nodes[1].Spec.Unschedulable = true },
		"scale-down is disabled": func(w *world) {
			w.Nodes[1].Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
		},
	}
	check := func(verdict string, cases map[string]func(*world), want []string) {
		for name, arrange := range cases {
			t.Run(verdict+"/"+name, func(t *testing.T) {
				w := newWorld()
				w.node(nil, "static")
				w.run(1, "db", "static", "2")
				w.webNodes("a")
				arrange(w)
				require.Equal(t, want, autoscale.Unneeded(w.Snapshot, w.pools))
			})
		}
	}
	check("goes", goes, []string{"a"})
	check("stays", stays, nil)
}

// The pool web has five nodes, each a quarter used.
func TestUnneededTogether(t *testing.T) {
	for name, c := range map[string]struct {
		want    int
		arrange func(*world)
	}{
		"they share the room": {3, func(*world) {}},
		"they share a budget": {2, func(w *world) { w.budget("app", 2) }},
		"they share Min":      {1, func(w *world) { w.web.Min = 4 }},
		"a node that cannot go gives back the room it tried": {3, func(w *world) {
			w.Nodes[4].Spec.Taints = dedicated
			w.run(1, "stuck", "e", "0", selects(corev1.LabelHostname, "e"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			for _, name := range []string{"a", "b", "c", "d", "e"} {
				w.webNodes(name)
				w.run(1, "app", name, "1")
			}
			c.arrange(w)
			require.Len(t, autoscale.Unneeded(w.Snapshot, w.pools), c.want)
		})
	}
}
