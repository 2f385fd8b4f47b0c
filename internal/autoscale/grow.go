package autoscale

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/kube"
)

// Grow returns the new count of each pool that must grow for unschedulable pods to run, or to reach its Min.
// A pod takes room that is there or on its way before it adds a node, and then adds it to the first pool that suits it.
func Grow(s kube.Snapshot, pools []Pool) map[string]int {
	c := newCluster(s)
	var growing []*growth
	for _, pool := range pools {
		g := &growth{template: c.template(pool), count: len(pool.Nodes)}
		g.next = g.imagineNext()
		growing = append(growing, g)
	}
	room := c.room(growing)
	for _, p := range c.largestUnschedulableFirst() {
		if i := slices.IndexFunc(room, func(n *node) bool { return n.fits(p) }); i >= 0 {
			room[i].add(p)
		} else if i := slices.IndexFunc(growing, func(g *growth) bool { return g.count < g.pool.Max && g.next.fits(p) }); i >= 0 {
			added := growing[i].add()
			added.add(p)
			room = append(room, added)
		}
	}
	counts := map[string]int{}
	for _, g := range growing {
		if g.count > len(g.pool.Nodes) {
			counts[g.pool.Name] = g.count
		}
	}
	return counts
}

type growth struct {
	template
	count int
	next  *node
}

func (g *growth) add() *node {
	added := g.next
	g.count++
	g.next = g.imagineNext()
	return added
}

// imagineNext gives the node a name that no real one can have.
func (g *growth) imagineNext() *node { return g.imagine(fmt.Sprintf("%s #%d", g.pool.Name, g.count)) }

// room returns the nodes that take pods now or soon will. Those that have long been there count too:
// a pod that fits one and is unschedulable all the same is held by something that more nodes would not cure.
func (c *cluster) room(growing []*growth) []*node {
	var room []*node
	for _, n := range c.nodes {
		if n.open() {
			room = append(room, n)
		}
	}
	for _, g := range growing {
		for _, name := range g.pool.Nodes {
			switch n := c.byName[name]; {
			case n == nil:
				room = append(room, g.imagine(name))
			case n.joining():
				room = append(room, g.joined(n))
			default:
				// Some labels arrive a moment after the node is Ready.
				labelled := *n.Node
				labelled.Labels = labels.Merge(g.pool.Labels, n.Labels)
				n.Node = &labelled
			}
		}
		for g.count < g.pool.Min {
			room = append(room, g.add())
		}
	}
	return room
}

// joined returns a joining node as it will be.
func (t template) joined(n *node) *node {
	if allocatable := amountsOf(n.Status.Allocatable); len(allocatable) > 0 {
		t.allocatable = allocatable
	}
	n.bookAll(-1)
	future := t.imagine(n.Name)
	for _, p := range n.pods {
		if !p.daemon {
			future.add(p)
		}
	}
	return future
}

func (c *cluster) largestUnschedulableFirst() []*pod {
	pods := slices.DeleteFunc(slices.Clone(c.pods), func(p *pod) bool { return !p.unschedulable() || !p.canPioneer() })
	slices.SortStableFunc(pods, largestFirst)
	return pods
}

func largestFirst(a, b *pod) int { return compareSize(b.needs, a.needs) }
