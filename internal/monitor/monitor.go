// Package monitor decides, from one look after another at an idle cluster, how healthy it is and what it should do
// for itself: repair a node, or follow its pods. It does no I/O.
package monitor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// Health is what is wrong with a running cluster.
type Health struct {
	// Unreachable is why no control plane answers.
	Unreachable string `json:"unreachable,omitempty"`
	// Nodes are those that are not Ready, by name.
	Nodes map[string]Trouble `json:"nodes,omitempty"`
	// HeldBack is why nodes that are due for repair are left alone.
	HeldBack string `json:"heldBack,omitempty"`
}

// Trouble is why a node is not Ready, and since when slipway has seen that.
type Trouble struct {
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

// Differs ignores the wording of reasons, which would fill a history with no news.
func (h Health) Differs(other Health) bool {
	return (h.Unreachable == "") != (other.Unreachable == "") || (h.HeldBack == "") != (other.HeldBack == "") ||
		!maps.EqualFunc(h.Nodes, other.Nodes, func(a, b Trouble) bool { return a.Since.Equal(b.Since) })
}

// Report is the result of a look. At most one of Repair and Resize is set.
type Report struct {
	Health Health       `json:"health"`
	Repair *plan.Intent `json:"repair,omitempty"`
	Resize *plan.Intent `json:"resize,omitempty"`
	// Audit is set if one has ended since the last report. Renew says that its certificates' turn has come.
	Audit *Audit `json:"audit,omitempty"`
	Renew bool   `json:"renew,omitempty"`
}

// Monitor remembers, between looks, for how long things have been as they are.
type Monitor struct {
	record *state.Record
	timing timing.Timing
	health Health
	// idleSince is keyed by node.
	idleSince map[string]time.Time
}

// New goes on from the health that was last reported.
func New(r *state.Record, last Health) *Monitor {
	return &Monitor{record: r, timing: r.Cluster.Settings.Timing(), health: last}
}

// Blind takes a look that failed. It starts every clock again: nodes may only have been cut off from the API.
func (m *Monitor) Blind(reason string) Report {
	m.health, m.idleSince = Health{Unreachable: reason}, nil
	return Report{Health: m.health}
}

// See takes a look. The snapshot need hold more than Nodes only if NeedsPods says so.
func (m *Monitor) See(s kube.Snapshot, now time.Time) Report {
	m.health = Health{Nodes: m.troubles(s.Nodes, now)}
	repair := m.repair(s, now)
	if repair != nil {
		return Report{Health: m.health, Repair: repair}
	}
	return Report{Health: m.health, Resize: m.resize(s, now)}
}

// unregistered is the trouble of a node whose Node is missing. The cloud controller deletes one whose server is gone.
const unregistered = "Kubernetes no longer knows it, so its server is probably gone"

func (m *Monitor) troubles(known []corev1.Node, now time.Time) map[string]Trouble {
	troubles := map[string]Trouble{}
	for _, node := range m.record.Select(state.Node.IsMember) {
		ready, reason := false, unregistered
		if i := slices.IndexFunc(known, func(n corev1.Node) bool { return n.Name == node.Name }); i >= 0 {
			ready, _, reason = kube.Readiness(&known[i])
			reason = fault.PlainText(reason)
		}
		if earlier, troubled := m.health.Nodes[node.Name]; !ready && troubled {
			troubles[node.Name] = Trouble{reason, earlier.Since}
		} else if !ready {
			troubles[node.Name] = Trouble{reason, now}
		}
	}
	return troubles
}

func (m *Monitor) repair(s kube.Snapshot, now time.Time) *plan.Intent {
	intent := plan.Intent{Automatic: true, Counts: map[string]int{}}
	for _, pool := range m.record.Cluster.Spec.Pools {
		if !pool.AutoRepair {
			continue
		}
		nodes := m.inPool(pool.Name)
		if len(nodes) < pool.Count {
			intent.Counts[pool.Name] = pool.Count
		}
		for _, node := range nodes {
			trouble, troubled := m.health.Nodes[node.Name]
			if !troubled || now.Sub(trouble.Since) < m.patience(trouble) {
				continue
			}
			// A plan would refuse this node for ever, and no pool would follow its pods meanwhile.
			if claims := s.LocalVolumes(node.Name); len(claims) > 0 && trouble.Reason != unregistered {
				m.health.HeldBack = fmt.Sprintf("the disk of %s holds the volume of %s", node.Name, strings.Join(claims, ", "))
			} else {
				intent.Replace = append(intent.Replace, node.Name)
			}
		}
	}
	if intent.IsWhole() {
		return nil
	}
	// One node is always its own fault. More than a fifth of them seldom are.
	if failing, all := len(m.health.Nodes), len(m.record.Nodes); failing > max(1, all/5) {
		m.health.HeldBack = fmt.Sprintf("%d of %d nodes are failing at once, so the fault is probably not theirs", failing, all)
		return nil
	}
	return &intent
}

// inPool leaves out a node whose removal was cut short. Like a plan, the pool's count has given that one up.
func (m *Monitor) inPool(pool string) []state.Node {
	return m.record.Select(func(n state.Node) bool { return n.Pool == pool && n.Phase != state.Removing })
}

func (m *Monitor) patience(t Trouble) time.Duration {
	if t.Reason == unregistered {
		// Only long enough to see whether others go too.
		return 3 * m.timing.Look
	}
	return m.timing.Repair
}
