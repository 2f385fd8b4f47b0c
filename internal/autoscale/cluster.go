// Package autoscale decides, from a snapshot alone, which pools must grow and which nodes can go.
package autoscale

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/kube"
)

// Pool is a pool that may change its size.
type Pool struct {
	Name     string
	Min, Max int
	// Nodes are its present nodes. One that Kubernetes does not know is taken to be on its way.
	Nodes []string
	// Labels are all that a new node would carry.
	Labels map[string]string
	Taints []corev1.Taint
	// Capacity is that of the server type. It is used when the pool has no live node to copy from.
	Capacity corev1.ResourceList
}

// defaultMaxPods is the kubelet's.
const defaultMaxPods = 110

// startupTaints are on a node from its first moment until the cloud controller and the CNI have set it up.
var startupTaints = []string{kube.UninitializedTaint, "node.cilium.io/agent-not-ready", corev1.TaintNodeNetworkUnavailable}

// node is a Node, present or imagined, and the pods on it.
type node struct {
	*corev1.Node
	free amounts
	pods []*pod
}

func newNode(source *corev1.Node, allocatable amounts) *node {
	n := &node{Node: source, free: maps.Clone(allocatable)}
	n.free[attachments] = maxAttachments
	return n
}

func (n *node) fits(p *pod) bool {
	for name, amount := range p.needs {
		if amount > n.free[name] {
			return false
		}
	}
	return !p.clashes(n.Node) && p.accepts(n.Node)
}

func (n *node) add(p *pod) {
	n.pods = append(n.pods, p)
	n.book(p, 1)
}

// book accounts for a pod's arrival, or with -1 for its leaving.
func (n *node) book(p *pod, change int) {
	for name, amount := range p.needs {
		n.free[name] -= int64(change) * amount
	}
	p.count(n.Node, change)
}

// bookAll accounts for all of the node's pods at once.
func (n *node) bookAll(change int) {
	for _, p := range n.pods {
		n.book(p, change)
	}
}

// joining reports whether a node has yet to take pods for the first time.
func (n *node) joining() bool {
	ready, since, _ := kube.Readiness(n.Node)
	tainted := func(keys ...string) bool {
		return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) })
	}
	switch {
	case n.Spec.Unschedulable || tainted(corev1.TaintNodeUnreachable):
		return false
	case ready:
		// The taint for not being Ready outlasts the cause by a moment.
		return tainted(startupTaints...) || tainted(corev1.TaintNodeNotReady)
	}
	// A kubelet registers as not Ready. A later change of the condition means that it has been Ready, or has died.
	return since.Sub(n.CreationTimestamp.Time) < 5*time.Second
}

func (n *node) live() bool {
	ready, _, _ := kube.Readiness(n.Node)
	return ready && !n.joining()
}

// open reports whether the scheduler puts pods on the node.
func (n *node) open() bool { return n.live() && !n.Spec.Unschedulable }

type cluster struct {
	nodes  []*node
	byName map[string]*node
	pods   []*pod
}

func newCluster(s kube.Snapshot) *cluster {
	c := &cluster{byName: map[string]*node{}, pods: newPods(s)}
	for i := range s.Nodes {
		n := newNode(&s.Nodes[i], amountsOf(s.Nodes[i].Status.Allocatable))
		c.nodes, c.byName[n.Name] = append(c.nodes, n), n
	}
	for _, p := range c.pods {
		if n := c.byName[p.Spec.NodeName]; n != nil {
			n.add(p)
		}
	}
	return c
}

// A template is what a pool's next node will be like.
type template struct {
	pool        Pool
	allocatable amounts
	daemons     []*pod
}

// template copies the pool's smallest live node. With a larger one, a pod too big for a fallback type would add node after node.
func (c *cluster) template(pool Pool) template {
	t := template{pool: pool}
	for _, name := range pool.Nodes {
		if n := c.byName[name]; n != nil && n.live() {
			if allocatable := amountsOf(n.Status.Allocatable); t.allocatable == nil || compareSize(allocatable, t.allocatable) < 0 {
				t.allocatable = allocatable
				t.daemons = slices.DeleteFunc(slices.Clone(n.pods), func(p *pod) bool { return !p.daemon })
			}
		}
	}
	if t.allocatable == nil {
		t.allocatable, t.daemons = allocatableOf(pool.Capacity), c.daemonsFor(t.blank("new"))
	}
	return t
}

// allocatableOf errs low: a node that proves too small for the pod it was made for is removed and made again, for ever.
func allocatableOf(capacity corev1.ResourceList) amounts {
	const evictionThreshold = 100 << 20
	result := amountsOf(capacity)
	result[corev1.ResourceMemory] = result[corev1.ResourceMemory]/100*92 - evictionThreshold // the kernel keeps up to 8%
	result[corev1.ResourceEphemeralStorage] = result[corev1.ResourceEphemeralStorage] / 100 * 80
	if result[corev1.ResourcePods] == 0 {
		result[corev1.ResourcePods] = defaultMaxPods
	}
	return result
}

// daemonsFor returns a pod of each DaemonSet that would run on a node.
// It cannot go by their affinity, which the DaemonSet controller has replaced with the name of their own node.
func (c *cluster) daemonsFor(target *corev1.Node) []*pod {
	var daemons []*pod
	seen := map[string]bool{}
	for _, p := range c.pods {
		owner := metav1.GetControllerOfNoCopy(p)
		if owner == nil || owner.Kind != "DaemonSet" || seen[p.Namespace+"/"+owner.Name] {
			continue
		}
		seen[p.Namespace+"/"+owner.Name] = true
		if labels.SelectorFromSet(p.Spec.NodeSelector).Matches(labels.Set(target.Labels)) && p.tolerates(target) {
			daemons = append(daemons, p)
		}
	}
	return daemons
}

func (t template) blank(name string) *corev1.Node {
	return &corev1.Node{
		Name: name, Labels: labels.Merge(t.pool.Labels, labels.Set{corev1.LabelHostname: name}),
		Spec: corev1.NodeSpec{Taints: t.pool.Taints},
	}
}

// imagine returns a new node with the DaemonSets' pods on it.
func (t template) imagine(name string) *node {
	n := newNode(t.blank(name), t.allocatable)
	for _, p := range t.daemons {
		n.add(p)
	}
	return n
}
