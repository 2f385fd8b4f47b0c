package autoscale

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/kube"
)

// These are the annotations of Kubernetes' own cluster autoscaler, which many charts already set.
const (
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// busy is the share of a node's CPU or memory from which it is needed.
const busy = 0.5

// Unneeded returns nodes that can all go together, emptiest first: each is under half used,
// and its pods can be evicted with no loss and have room on the nodes that stay.
// A node that is cordoned or not Ready is someone else's business.
func Unneeded(s kube.Snapshot, pools []Pool) []string {
	c := newCluster(s)
	spare, poolOf := map[string]int{}, map[string]string{}
	for _, pool := range pools {
		spare[pool.Name] = c.spare(pool)
		for _, name := range pool.Nodes {
			poolOf[name] = pool.Name
		}
	}
	r := removal{budgetsOf: s.BudgetFinder(), disrupted: map[*policyv1.PodDisruptionBudget]int32{}, hosts: map[*node]bool{}}
	usage := map[*node]float64{}
	for _, n := range c.nodes {
		if n.open() {
			r.staying, usage[n] = append(r.staying, n), n.usage()
		}
	}
	// Pods go to the nodes that are surest to stay: those of no pool here, then the fullest.
	rank := func(n *node) float64 {
		if spare[poolOf[n.Name]] <= 0 {
			return 1 + usage[n]
		}
		return usage[n]
	}
	slices.SortFunc(r.staying, func(a, b *node) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Name, b.Name)) })

	var unneeded []string
	for _, n := range slices.Backward(slices.Clone(r.staying)) {
		pool := poolOf[n.Name]
		if spare[pool] > 0 && usage[n] < busy && n.Annotations[scaleDownDisabled] != "true" && len(s.LocalVolumes(n.Name)) == 0 && r.remove(n) {
			spare[pool]--
			unneeded = append(unneeded, n.Name)
		}
	}
	return unneeded
}

// spare is how many nodes a pool can give up. Only those that take pods count towards its Min.
func (c *cluster) spare(pool Pool) int {
	next := c.template(pool).imagine(pool.Name + " #new")
	defer next.bookAll(-1)
	if slices.ContainsFunc(c.pods, func(p *pod) bool { return p.waiting() && p.canPioneer() && next.fits(p) }) {
		return 0
	}
	open := 0
	for _, name := range pool.Nodes {
		if n := c.byName[name]; n != nil && n.open() {
			open++
		}
	}
	return open - pool.Min
}

// usage is the larger share, of CPU or of memory, that pods request of what the DaemonSets leave.
func (n *node) usage() float64 {
	most := 0.0
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		var used int64
		for _, p := range n.pods {
			if !p.daemon {
				used += p.needs[name]
			}
		}
		if used > 0 {
			most = max(most, float64(used)/float64(used+max(n.free[name], 0)))
		}
	}
	return most
}

// removal is the cluster as it would be without the nodes chosen so far.
type removal struct {
	staying []*node
	// hosts have been promised pods, and so must stay.
	hosts     map[*node]bool
	budgetsOf func(*corev1.Pod) []*policyv1.PodDisruptionBudget
	disrupted map[*policyv1.PodDisruptionBudget]int32
}

// remove takes a node out if all its pods can move, and otherwise changes nothing.
func (r *removal) remove(n *node) bool {
	movers := slices.DeleteFunc(slices.Clone(n.pods), func(p *pod) bool { return p.daemon || p.DeletionTimestamp != nil })
	if r.hosts[n] || slices.ContainsFunc(movers, (*pod).pinned) {
		return false
	}
	disruptions, allowed := r.disruptions(movers)
	if !allowed || !r.rehouse(n, movers) {
		return false
	}
	for budget, count := range disruptions {
		r.disrupted[budget] += count
	}
	r.staying = slices.DeleteFunc(r.staying, func(other *node) bool { return other == n })
	return true
}

func (r *removal) disruptions(movers []*pod) (counts map[*policyv1.PodDisruptionBudget]int32, allowed bool) {
	counts = map[*policyv1.PodDisruptionBudget]int32{}
	for _, p := range movers {
		budgets := r.budgetsOf(p.Pod)
		for _, budget := range budgets {
			counts[budget]++
			// The eviction API refuses a pod that is under two budgets.
			if len(budgets) > 1 || r.disrupted[budget]+counts[budget] > budget.Status.DisruptionsAllowed {
				return nil, false
			}
		}
	}
	return counts, true
}

func (r *removal) rehouse(from *node, movers []*pod) bool {
	slices.SortStableFunc(movers, largestFirst)
	from.bookAll(-1)
	var homes []*node
	for _, p := range movers {
		i := slices.IndexFunc(r.staying, func(n *node) bool { return n != from && n.fits(p) && p.surelySpreads(n.Node) })
		if i < 0 {
			for j, home := range homes {
				home.book(movers[j], -1)
			}
			from.bookAll(1)
			return false
		}
		r.staying[i].book(p, 1)
		homes = append(homes, r.staying[i])
	}
	for _, home := range homes {
		r.hosts[home] = true
	}
	return true
}

// pinned reports whether moving a pod would lose something, or whether it is unknown where else it could run.
func (p *pod) pinned() bool {
	consent := p.Annotations[safeToEvict]
	if consent == "false" || metav1.GetControllerOfNoCopy(p) == nil || len(p.companions()) > 0 || len(p.Spec.ResourceClaims) > 0 {
		return true
	}
	return consent != "true" && slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
	})
}
