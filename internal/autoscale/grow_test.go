package autoscale_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/autoscale"
	"github.com/slipway/slipway/internal/kube"
)

type counts = map[string]int

var dedicated = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}

func TestGrow(t *testing.T) {
	const hostname = corev1.LabelHostname
	web := func(count int) counts { return counts{"web": count} }
	none := counts{}
	for name, c := range map[string]struct {
		want    counts
		arrange func(*world)
	}{
		"nothing is pending":  {none, func(w *world) { w.webNodes("a"); w.run(4, "app", "a", "1") }},
		"from zero":           {web(3), func(w *world) { w.run(9, "app", pending, "1") }},
		"counts are absolute": {web(2), func(w *world) { w.webNodes("a"); w.run(4, "app", "a", "1"); w.run(1, "app", pending, "1") }},
		"large pods go first": {web(2), func(w *world) { w.run(2, "small", pending, "1"); w.run(2, "large", pending, "3") }},
		"never past Max":      {web(10), func(w *world) { w.run(50, "app", pending, "4") }},
		"up to Min":           {web(2), func(w *world) { w.web.Min = 2; w.run(2, "app", pending, "4") }},
		"110 pods to a node":  {web(2), func(w *world) { w.run(111, "app", pending, "0") }},
		"init containers count": {web(2), func(w *world) {
			w.run(2, "app", pending, "1", func(p *corev1.Pod) {
				p.Spec.InitContainers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: resources("3", "0")}}}
			})
		}},

		"too large for any node":        {none, func(w *world) { w.run(1, "app", pending, "5") }},
		"the kernel takes some memory":  {none, func(w *world) { w.run(1, "app", pending, "0", asks("memory", "7.8Gi")) }},
		"a resource that no node has":   {none, func(w *world) { w.run(1, "app", pending, "1", asks("nvidia.com/gpu", "1")) }},
		"a label that no node has":      {none, func(w *world) { w.run(1, "app", pending, "1", selects("pool", "gpu")) }},
		"it must run beside another":    {none, func(w *world) { w.run(1, "app", pending, "1", follows("db")) }},
		"a DaemonSet's pod":             {none, func(w *world) { w.run(1, "logs", pending, "1", daemon) }},
		"the scheduler has not seen it": {none, func(w *world) { w.run(1, "app", pending, "1", func(p *corev1.Pod) { p.Status.Conditions = nil }) }},
		"it is preempting": {none, func(w *world) {
			w.run(1, "app", pending, "1", func(p *corev1.Pod) { p.Status.NominatedNodeName = "a" })
		}},
		"it has room already": {none, func(w *world) { w.node(nil, "static"); w.run(1, "app", pending, "1") }},

		"a taint repels":       {none, func(w *world) { w.web.Taints = dedicated; w.run(1, "app", pending, "1") }},
		"a taint is tolerated": {web(1), func(w *world) { w.web.Taints = dedicated; w.run(1, "app", pending, "1", tolerant) }},
		"one pool for a pod":   {web(1), func(w *world) { w.pool("batch"); w.run(1, "app", pending, "1") }},
		"the pool it selects":  {counts{"batch": 1}, func(w *world) { w.pool("batch"); w.run(1, "app", pending, "1", selects("pool", "batch")) }},
		"a full pool spills":   {counts{"web": 10, "batch": 2}, func(w *world) { w.pool("batch"); w.run(12, "app", pending, "4") }},

		"DaemonSets of a live node": {web(3), func(w *world) {
			w.webNodes("a")
			w.run(1, "logs", "a", "1", daemon)
			w.run(7, "app", pending, "1")
		}},
		"DaemonSets from zero, once each and only where they would run": {web(2), func(w *world) {
			for _, name := range []string{"cp-1", "cp-2"} {
				w.node(nil, name).Spec.Taints = dedicated
				w.run(1, "logs", name, "1", daemon, tolerant)
				w.run(1, "audit", name, "2", daemon, tolerant, selects("role", "control-plane"))
			}
			w.run(5, "app", pending, "1")
		}},
		"the smallest live node is the model": {none, func(w *world) {
			w.webNodes("a")
			w.node(w.web, "fallback").Status.Allocatable["cpu"] = resource.MustParse("2")
			w.run(1, "app", "a", "4")
			w.run(1, "app", pending, "3")
		}},

		"host ports": {web(3), func(w *world) { w.run(3, "app", pending, "0", hostPort) }},
		"a DaemonSet has the port": {none, func(w *world) {
			w.webNodes("a")
			w.run(1, "ingress", "a", "0", daemon, hostPort)
			w.run(1, "app", pending, "0", hostPort)
		}},
		"one to a host": {web(3), func(w *world) { w.run(3, "app", pending, "0", avoids("app", hostname)) }},
		"one to a zone": {web(1), func(w *world) { w.run(3, "app", pending, "0", avoids("app", zone)) }},
		"a running pod repels": {web(2), func(w *world) {
			w.webNodes("a")
			w.run(1, "db", "a", "0", avoids("app", hostname))
			w.run(2, "app", pending, "0")
		}},
		"a selector that only excludes": {web(2), func(w *world) {
			others := []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"db"}}}
			w.run(2, "db", pending, "0", avoidsTerm(corev1.PodAffinityTerm{TopologyKey: hostname, LabelSelector: &metav1.LabelSelector{MatchExpressions: others}}))
			w.run(2, "app", pending, "0")
		}},
		"anti-affinity keeps to its namespace": {web(1), func(w *world) {
			w.run(1, "app", pending, "0", avoids("app", hostname))
			w.run(1, "app", pending, "0", avoids("app", hostname), func(p *corev1.Pod) { p.Namespace = "other" })
		}},

		"a volume in the pool's zone": {web(1), func(w *world) {
			w.volume("data", hetznerDisk, zone, "fsn1")
			w.run(1, "db", pending, "1", claims("data"))
		}},
		"a volume elsewhere": {none, func(w *world) {
			w.volume("data", hetznerDisk, zone, "hel1")
			w.run(1, "db", pending, "1", claims("data"))
		}},
		"a volume on a dead node": {none, func(w *world) {
			w.volume("data", localDisk, hostname, "old")
			w.run(1, "db", pending, "1", claims("data"))
		}},
		"16 volumes to a server": {web(2), func(w *world) { w.run(17, "db", pending, "0", claims("unbound")) }},

		"a node that has not registered": {web(2), func(w *world) { w.web.Nodes = []string{"a"}; w.run(5, "app", pending, "1") }},
		"a node that is not Ready yet": {none, func(w *world) {
			setReady(w.node(w.web, "a"), corev1.ConditionFalse, 0)
			w.run(4, "app", pending, "1")
		}},
		"a node that awaits the cloud controller": {none, func(w *world) {
			w.node(w.web, "a").Spec.Taints = []corev1.Taint{{Key: kube.UninitializedTaint, Effect: corev1.TaintEffectNoSchedule}}
			w.run(4, "app", pending, "1")
		}},
		"a node that awaits its labels": {none, func(w *world) {
			delete(w.node(w.web, "a").Labels, "pool")
			w.run(4, "app", pending, "1", selects("pool", "web"))
		}},
		"a dead node has no room": {web(2), func(w *world) {
			setReady(w.node(w.web, "a"), corev1.ConditionUnknown, time.Hour)
			w.run(1, "app", pending, "1")
		}},
		"a cordoned node has no room": {web(2), func(w *world) { w.node(w.web, "a").Spec.Unschedulable = true; w.run(1, "app", pending, "1") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			c.arrange(w)
			require.Equal(t, c.want, autoscale.Grow(w.Snapshot, w.pools))
		})
	}
}
