package plan

import (
	"slices"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// controlPlaneMoves takes the pools together: to etcd they are all one.
func (p *planner) controlPlaneMoves() []Move {
	pools := slices.DeleteFunc(slices.Clone(p.desired.Spec.Pools), func(pool spec.Pool) bool { return pool.Role != spec.ControlPlane })
	if !slices.ContainsFunc(pools, p.covers) {
		return nil
	}
	var arrivals []state.Node
	var departures []Move
	for _, pool := range pools {
		in, out := p.changes(pool)
		arrivals, departures = append(arrivals, in...), append(departures, out...)
	}
	// One that is half way in must finish before the next begins.
	slices.SortStableFunc(arrivals, func(a, b state.Node) int {
		return slices.Index(state.NodePhases, b.Phase) - slices.Index(state.NodePhases, a.Phase)
	})
	return p.pair(arrivals, append(departures, p.homeless(spec.ControlPlane, arrivals)...))
}

func (p *planner) workerMoves() (moves []Move) {
	for _, pool := range p.desired.Spec.Pools {
		if pool.Role == spec.Worker && p.covers(pool) {
			moves = append(moves, p.pair(p.changes(pool))...)
		}
	}
	return append(moves, p.homeless(spec.Worker, Step{Moves: moves}.Arrivals())...)
}

// pair gives old nodes successors, the dead first.
func (p *planner) pair(arrivals []state.Node, departures []Move) []Move {
	slices.SortStableFunc(departures, func(a, b Move) int { return one(p.isDead(b)) - one(p.isDead(a)) })
	moves := make([]Move, max(len(arrivals), len(departures)))
	copy(moves, departures)
	for i, node := range arrivals {
		moves[i].Add = node
	}
	return moves
}

func (p *planner) isDead(m Move) bool { return m.Removes() && (m.Empty || p.isDown(m.Remove)) }

// isDown reports whether etcd is missing the node's vote.
func (p *planner) isDown(node state.Node) bool {
	condition := p.seen.Nodes[node.Name]
	return node.ServesAPI() && (condition.Gone || p.seen.Unreachable == "" && !condition.Votes)
}

// goesWithTheDead reports whether the node is down while another that is down is being replaced,
// since etcd lets no member join while any is down.
func (p *planner) goesWithTheDead(node state.Node) bool {
	return p.isDown(node) && slices.ContainsFunc(p.record.Nodes, func(other state.Node) bool {
		return p.isDown(other) && (p.isNamed(other) || p.intent.IsWhole() && p.seen.Nodes[other.Name].Gone)
	})
}

// sequence orders the moves: control planes one at a time, then all new workers, then each swap, then the rest go.
// In a full network the rest go first.
func (p *planner) sequence(controlPlanes, workers []Move) error {
	p.Blocked, p.Remedy = p.blocker(controlPlanes)
	first := p.controlPlaneSteps(controlPlanes)
	if build, shrink := p.workerSteps(workers); p.fit(slices.Concat(first, build, []Step{shrink}), false) {
		return nil
	}
	if build, shrink := p.workerSteps(p.handOver(workers)); p.fit(slices.Concat([]Step{shrink}, first, build), true) {
		return nil
	}
	return fault.Permanentf("Scale a pool down first, or delete a Service of type LoadBalancer.",
		"the network has no room for this: it holds %d of at most %d servers and load balancers", p.seen.Members, spec.MaxNetworkMembers)
}

// handOver makes new workers the successors of those whose pool goes. Removing all of those first could leave their pods no node.
func (p *planner) handOver(workers []Move) (moves []Move) {
	var arrivals []state.Node
	var departures []Move
	for _, m := range workers {
		switch {
		case !m.Removes():
			arrivals = append(arrivals, m.Add)
		case p.desired.Pool(m.Remove).Role != spec.Worker && p.seen.Nodes[m.Remove.Name].Ready:
			departures = append(departures, m)
		default:
			moves = append(moves, m)
		}
	}
	return append(moves, p.pair(arrivals, departures)...)
}

func (p *planner) workerSteps(moves []Move) (build []Step, shrink Step) {
	var grow Step
	var swaps []Step
	for _, m := range moves {
		switch {
		case !m.Adds():
			shrink.Moves = append(shrink.Moves, m)
		case !m.Removes(), m.Empty, slices.Contains(p.Unready, m.Remove.Name):
			grow.Moves = append(grow.Moves, m)
		default:
			swaps = append(swaps, Step{Moves: []Move{m}})
		}
	}
	return append([]Step{grow}, swaps...), shrink
}

func (p *planner) controlPlaneSteps(moves []Move) []Step {
	// Every dead member goes before the first new one joins.
	dead := Step{Order: BootFirst}
	var steps []Step
	for _, m := range moves {
		switch {
		case !p.isDead(m):
			steps = append(steps, Step{Moves: []Move{m}})
		case m.Adds() && len(dead.Moves) > 0:
			steps = append(steps, Step{Moves: []Move{{Add: m.Add}}})
			m.Add = state.Node{}
			fallthrough
		default:
			dead.Moves = append(dead.Moves, m)
		}
	}
	return append([]Step{dead}, steps...)
}

// fit takes these steps if the network has room for each.
func (p *planner) fit(steps []Step, mayRemoveFirst bool) bool {
	steps = slices.DeleteFunc(steps, func(s Step) bool { return len(s.Moves) == 0 })
	hasBalancer, wantsBalancer := p.desired.Infra.LoadBalancer.ID != 0, p.desired.Spec.HasLoadBalancer()
	room := spec.MaxNetworkMembers - p.seen.Members - one(p.desired.LacksLoadBalancer())
	voters := len(p.record.Select(state.Node.ServesAPI))
	if room < 0 {
		return false
	}
	for i, step := range steps {
		taken, freed := p.turnover(step)
		joining, leaving := p.votes(step)
		if step.Order == "" {
			steps[i].Order = AddFirst
		}
		if taken > room {
			lone := leaving > 0 && leaving == voters
			if !mayRemoveFirst || lone || taken > room+freed {
				return false
			}
			steps[i].Order = RemoveFirst
		}
		room, voters = room+freed-taken, voters+joining-leaving
		if step.ChangesControlPlanes() && hasBalancer && !wantsBalancer && voters == 1 {
			hasBalancer, room = false, room+1
		}
	}
	p.Steps = steps
	return true
}

// turnover counts the places in the network that a step takes and frees.
func (p *planner) turnover(step Step) (taken, freed int) {
	for _, m := range step.Moves {
		taken += one(m.Adds() && m.Add.ServerID == 0)
		freed += one(m.Remove.ServerID != 0 && !p.seen.Nodes[m.Remove.Name].Gone)
	}
	return taken, freed
}

// votes counts the control planes on record that a step brings into etcd and takes out of it.
func (p *planner) votes(step Step) (joining, leaving int) {
	for _, m := range step.Moves {
		joining += one(m.Add.IsControlPlane() && !m.Add.IsMember())
		leaving += one(p.record.Node(m.Remove.Name).ServesAPI())
	}
	return joining, leaving
}
