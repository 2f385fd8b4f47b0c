// Package plan compares the desired state with what exists, and says what must change and in which order.
// It does no I/O.
package plan

import (
	"slices"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Plan is the way from what exists to the desired state.
type Plan struct {
	Summary
	Steps []Step `json:"steps,omitempty"`
	// Addons means that they must be applied.
	Addons bool `json:"addons,omitempty"`
	// UpgradeTo is the release that the nodes go to when the steps are done, if the file asks for a newer one.
	UpgradeTo string `json:"upgradeTo,omitempty"`
	// Unready names the nodes that cannot be counted on to answer.
	Unready []string `json:"unready,omitempty"`
}

// Step is moves that run side by side. Steps run one after the other.
type Step struct {
	Moves []Move `json:"moves"`
	Order Order  `json:"order"`
}

// Order says when in a step the old nodes go.
type Order string

const (
	// AddFirst removes a node only once its successor is Ready.
	AddFirst Order = "add first"
	// BootFirst removes dead control planes when the successor has booted, since etcd lets none join until then.
	BootFirst Order = "boot first"
	// RemoveFirst is for a full network.
	RemoveFirst Order = "remove first"
)

// Move adds a node, removes one, or does both to replace one.
type Move struct {
	Add    state.Node `json:"add,omitzero"`
	Remove state.Node `json:"remove,omitzero"`
	// Reason is why the old node goes.
	Reason string `json:"reason,omitempty"`
	// Empty means that the old node runs no pods, and so needs no drain.
	Empty bool `json:"empty,omitempty"`
}

// Adds reports whether the move has a new node.
func (m Move) Adds() bool { return m.Add.Name != "" }

// Removes reports whether the move has an old node.
func (m Move) Removes() bool { return m.Remove.Name != "" }

// Arrivals returns the nodes that the step builds.
func (s Step) Arrivals() []state.Node {
	var nodes []state.Node
	for _, m := range s.Moves {
		if m.Adds() {
			nodes = append(nodes, m.Add)
		}
	}
	return nodes
}

// Departures returns the moves that remove a node.
func (s Step) Departures() []Move {
	return slices.DeleteFunc(slices.Clone(s.Moves), func(m Move) bool { return !m.Removes() })
}

// ChangesControlPlanes reports whether the step touches etcd. It then adds one node at most.
func (s Step) ChangesControlPlanes() bool {
	return s.Moves[0].Add.IsControlPlane() || s.Moves[0].Remove.IsControlPlane()
}

// All returns every move of the plan as one step.
func (p Plan) All() Step {
	var all Step
	for _, step := range p.Steps {
		all.Moves = append(all.Moves, step.Moves...)
	}
	return all
}

// Seen is what a look at Hetzner and into the cluster found.
type Seen struct {
	// Nodes are keyed by name.
	Nodes map[string]Condition
	// Strays are servers with the cluster's ID that the record lacks.
	Strays []state.Node
	// Members counts all that is in the network, whoever made it.
	Members int
	// Drift is what differs at Hetzner and can be put right in place.
	Drift []Change
	// Unreachable is why the cluster could not be asked. Of each Condition, only Gone is then known.
	Unreachable string
	// Volumes are the PersistentVolumes that need the CSI driver.
	Volumes []string
	// Claims are those of the bound Hetzner volumes, by location.
	Claims map[string][]string
	// Addons are those that the desired state calls for.
	Addons state.Addons
	// UpgradeTo is the release that the file's version calls for, if any node is behind that.
	UpgradeTo string
}

// Condition is how a node is doing.
type Condition struct {
	// Gone means that the server which the node had is no more.
	Gone  bool
	Ready bool
	// Votes means that it is a healthy member of etcd.
	Votes bool
	// Mismarked means that its labels or taints are not the desired ones.
	Mismarked bool
	// LocalVolumes are the claims whose data is on its disk.
	LocalVolumes []string
}

type planner struct {
	record  *state.Record
	desired *state.Cluster
	seen    Seen
	intent  Intent
	// groups counts the servers in each placement group, with those to come.
	groups map[string]int
	Plan
}

// New plans the way from the record to the desired cluster, in which it notes the node numbers that it uses.
func New(record *state.Record, desired *state.Cluster, seen Seen, intent Intent) (Plan, error) {
	p := &planner{record: record, desired: desired, seen: seen, intent: intent, groups: map[string]int{}}
	for _, node := range record.Nodes {
		p.groups[node.PlacementGroup]++
		if node.IsMember() && !seen.Nodes[node.Name].Ready {
			p.Unready = append(p.Unready, node.Name)
		}
	}
	// The number of control planes decides whether there is kured, so a scale can change the addons too.
	p.Addons = seen.Addons.Digest != record.Cluster.Addons.Digest && (intent.IsWhole() || desired.Spec.HasKured() != record.Cluster.Spec.HasKured())
	p.UpgradeTo = seen.UpgradeTo

	if err := p.sequence(p.controlPlaneMoves(), p.workerMoves()); err != nil {
		return Plan{}, err
	}
	if err := p.checkData(); err != nil {
		return Plan{}, err
	}
	p.summarize()
	return p.Plan, nil
}

// Roles returns the roles of the nodes. Each has a firewall.
func Roles(nodes []state.Node) []spec.Role {
	return distinct(nodes, func(n state.Node) spec.Role { return n.Role })
}

// PlacementGroups returns those of the nodes.
func PlacementGroups(nodes []state.Node) []string {
	return distinct(nodes, func(n state.Node) string { return n.PlacementGroup })
}

func distinct[T comparable](nodes []state.Node, of func(state.Node) T) []T {
	var none T
	var values []T
	for _, node := range nodes {
		if value := of(node); value != none && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}
