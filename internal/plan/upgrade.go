package plan

import (
	"slices"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/state"
)

// Hop takes every node to one release, at most one minor ahead.
type Hop struct {
	Release string                                       `json:"release"`
	Files   map[catalog.Arch]map[string]catalog.Download `json:"files"`
}

// OldestRelease is the oldest that any node runs.
func OldestRelease(r *state.Record) string {
	releases := []string{r.Cluster.Pins.Release}
	for _, node := range r.Nodes {
		releases = append(releases, node.Recipe.Release)
	}
	return slices.MinFunc(releases, catalog.Compare)
}

// NewestRelease is the newest that any node may run. No upgrade can end below it.
func NewestRelease(r *state.Record) string {
	releases := []string{r.Cluster.Pins.Release}
	for _, node := range r.Nodes {
		releases = append(releases, node.NewestRelease())
	}
	return slices.MaxFunc(releases, catalog.Compare)
}

// CheckHealth refuses to take nodes down while the cluster has none to spare.
// A node whose upgrade was begun may be down: trying again is the cure.
func CheckHealth(r *state.Record, seen Seen) error {
	if seen.Unreachable != "" {
		return fault.Permanentf("Look with `slipway ssh`.", "no control plane answers: %s", seen.Unreachable)
	}
	const advice = "Bring it back, or swap it with `slipway replace`, and upgrade then."
	for _, node := range r.Nodes {
		switch condition := seen.Nodes[node.Name]; {
		case node.Phase != state.Ready:
			return fault.Permanentf("`slipway apply` finishes that.", "an earlier change has left node %s %s", node.Name, node.Phase)
		case condition.Gone:
			return fault.Permanentf("`slipway apply` replaces it.", "the server of node %s is gone", node.Name)
		case node.NextRelease != "":
		case !condition.Ready:
			return fault.Permanentf(advice, "node %s is not Ready", node.Name)
		case node.IsControlPlane() && !condition.Votes:
			return fault.Permanentf(advice, "the etcd member on %s is down", node.Name)
		}
	}
	return nil
}

// Behind returns the nodes that a hop must upgrade, in order: control planes first, and of each role the one that was begun.
func Behind(r *state.Record, release string) []state.Node {
	nodes := r.Select(func(n state.Node) bool { return catalog.Compare(n.Recipe.Release, release) < 0 })
	rank := func(n state.Node) int { return 2*one(n.IsWorker()) + one(n.NextRelease == "") }
	slices.SortStableFunc(nodes, func(a, b state.Node) int { return rank(a) - rank(b) })
	return nodes
}

// WorkersAtOnce is maxUnavailable, but leaves the pods one worker to go to.
func WorkersAtOnce(r *state.Record) int {
	return max(1, min(r.Cluster.Spec.Upgrades.MaxUnavailable, len(r.Select(state.Node.IsWorker))-1))
}

// HasRelief reports whether another node could take this one's pods. Without one, a drain would only stop them,
// or wait for ever on their budgets, and they are better left running through the kubelet's restart.
func HasRelief(r *state.Record, node state.Node) bool {
	return slices.ContainsFunc(r.Nodes, func(other state.Node) bool {
		return other.Name != node.Name && (other.Pool == node.Pool || !r.Cluster.Marks(r.Cluster.Pool(other)).Repel())
	})
}
