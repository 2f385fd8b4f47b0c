package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// spreadGroupSize is Hetzner's limit on the servers in one spread placement group.
const spreadGroupSize = 10

// changes returns the nodes that a pool must build and those that it must lose.
func (p *planner) changes(pool spec.Pool) (arrivals []state.Node, departures []Move) {
	nodes := slices.DeleteFunc(p.record.InPool(pool.Name), func(n state.Node) bool { return n.Role != pool.Role })
	var staying []state.Node
	for _, node := range nodes {
		if reason := p.reasonToGo(node, pool); reason != "" {
			departures = append(departures, p.departure(node, reason))
		} else {
			staying = append(staying, node)
		}
	}
	dismissOneOf := func(candidates []state.Node, reason string) {
		spare := slices.MinFunc(candidates, func(a, b state.Node) int { return slices.Compare(p.worth(a, staying), p.worth(b, staying)) })
		staying = slices.DeleteFunc(staying, func(n state.Node) bool { return n.Name == spare.Name })
		departures = append(departures, p.departure(spare, reason))
	}
	for len(staying) > pool.Count {
		dismissOneOf(staying, "the pool shrinks")
	}
	for crowded := p.crowded(pool, staying); len(crowded) > 0; crowded = p.crowded(pool, staying) {
		dismissOneOf(crowded, "the pool spreads over its locations")
	}
	for _, node := range staying {
		if !node.Reached(state.Ready) {
			node.Replaced, node.ReplacedFor = 0, ""
			arrivals = append(arrivals, node)
		}
	}
	for len(staying) < pool.Count {
		node := p.newNode(pool, staying)
		staying, arrivals = append(staying, node), append(arrivals, node)
	}
	return arrivals, departures
}

// covers reports whether the intent reaches the pool.
func (p *planner) covers(pool spec.Pool) bool {
	_, resized := p.intent.Counts[pool.Name]
	return p.intent.IsWhole() || resized || slices.ContainsFunc(p.record.InPool(pool.Name), p.isNamed)
}

func (p *planner) isNamed(node state.Node) bool {
	recovered := p.intent.Automatic && p.seen.Nodes[node.Name].Ready
	return slices.Contains(p.intent.Replace, node.Name) && !recovered
}

// reasonToGo is empty for a node that can stay.
func (p *planner) reasonToGo(node state.Node, pool spec.Pool) string {
	switch {
	case node.Reached(state.Draining):
		return "its removal was cut short"
	case p.seen.Nodes[node.Name].Gone:
		return "its server is gone"
	case p.isNamed(node) && p.intent.Automatic:
		return "it stays NotReady"
	case p.isNamed(node):
		return "as asked"
	case p.goesWithTheDead(node):
		return "its etcd member is down"
	case !p.intent.IsWhole():
		return ""
	}
	return outdated(node, *p.desired, pool)
}

// crowded returns the nodes of which one must go if the pool is to lie evenly over its locations.
// Only new locations spread a pool out. After scaling in it may be uneven, and that is no drift.
func (p *planner) crowded(pool spec.Pool, nodes []state.Node) []state.Node {
	old, _ := p.record.Cluster.Spec.Pool(pool.Name)
	known, locations := p.record.Cluster.Spec.PoolLocations(old), p.desired.Spec.PoolLocations(pool)
	if !slices.ContainsFunc(locations, func(l string) bool { return !slices.Contains(known, l) }) {
		return nil
	}
	share, most, lacking := pool.Count/len(locations), 0, 0
	for _, location := range locations {
		most, lacking = max(most, crowd(location, nodes)), lacking+max(share-crowd(location, nodes), 0)
	}
	if most <= share+1 && len(nodes)+lacking <= pool.Count {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n state.Node) bool { return crowd(offer(n).Location, nodes) < most })
}

// offer is the type and location that a node has, or else is to have.
func offer(node state.Node) state.Offer { return cmp.Or(node.Offer, node.Recipe.Offer) }

// outdated says how a node differs from those that its pool makes now.
func outdated(node state.Node, c state.Cluster, pool spec.Pool) string {
	has := offer(node)
	stoodIn := node.Recipe.Type == pool.Type && slices.Contains(pool.FallbackTypes, has.Type)
	switch {
	case has.Type != pool.Type && !stoodIn:
		return fmt.Sprintf("type %s becomes %s", has.Type, pool.Type)
	case !slices.Contains(c.Spec.PoolLocations(pool), has.Location):
		return "the pool leaves " + has.Location
	case node.Recipe.OS != c.Spec.PoolOS(pool):
		return "its operating system changes"
	}
	return ""
}

// worth orders nodes by how much speaks for keeping them.
func (p *planner) worth(node state.Node, all []state.Node) []int {
	condition := p.seen.Nodes[node.Name]
	return []int{
		one(len(condition.LocalVolumes) > 0),
		one(node.Reached(state.Ready)),
		one(!p.isDown(node)),
		one(condition.Ready),
		one(!slices.Contains(p.intent.Spare, node.Name)),
		one(outdated(node, *p.desired, p.desired.Pool(node)) == ""),
		-crowd(offer(node).Location, all),
		// The oldest stay.
		-slices.IndexFunc(all, func(n state.Node) bool { return n.Name == node.Name }),
	}
}

func one(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func crowd(location string, nodes []state.Node) (n int) {
	for _, node := range nodes {
		n += one(offer(node).Location == location)
	}
	return n
}

func (p *planner) departure(node state.Node, reason string) Move {
	empty := p.seen.Nodes[node.Name].Gone || !node.IsMember()
	return Move{Remove: node, Reason: reason, Empty: empty}
}

func (p *planner) newNode(pool spec.Pool, others []state.Node) state.Node {
	desired := p.desired.Spec
	name := func(number int) string { return fmt.Sprintf("%s-%s-%d", desired.Name, pool.Name, number) }
	group := 1
	for p.groups[name(group)] >= spreadGroupSize {
		group++
	}
	p.groups[name(group)]++
	p.desired.Numbers[pool.Name]++
	location := slices.MinFunc(desired.PoolLocations(pool), func(a, b string) int { return crowd(a, others) - crowd(b, others) })
	if i := slices.IndexFunc(p.intent.Places, func(place Place) bool { return place.Pool == pool.Name }); i >= 0 {
		location = p.intent.Places[i].Location
	}
	return state.Node{
		Name: name(p.desired.Numbers[pool.Name]), Pool: pool.Name, Role: pool.Role, PlacementGroup: name(group), Phase: state.Pending,
		Recipe: state.Recipe{Offer: state.Offer{Type: pool.Type, Location: location}, OS: desired.PoolOS(pool), Release: p.desired.Pins.Release},
	}
}

// homeless returns the departures of the nodes with a role that no pool has a place for.
func (p *planner) homeless(role spec.Role, arrivals []state.Node) (departures []Move) {
	if !p.intent.IsWhole() {
		return nil
	}
	for _, node := range p.record.Nodes {
		if pool, exists := p.desired.Spec.Pool(node.Pool); node.Role == role && !exists {
			departures = append(departures, p.departure(node, "its pool is removed"))
		} else if node.Role == role && pool.Role != role {
			departures = append(departures, p.departure(node, "its pool's role changes"))
		}
	}
	for _, stray := range p.seen.Strays {
		adopted := slices.ContainsFunc(arrivals, func(n state.Node) bool { return n.Name == stray.Name })
		if stray.Role == role && !adopted {
			departures = append(departures, p.departure(stray, "it has the cluster's labels, but no record"))
		}
	}
	return departures
}
