// Package state is the record of a cluster: what exists, and how to reach it.
//
// Records are stored in workflow histories, so a field's JSON name and meaning never change
// without a new FormatVersion and a migration.
package state

import (
	"slices"
	"time"
)

// FormatVersion is the version of the records that this release writes.
const FormatVersion = 1

// Phase is where a cluster is in its life.
type Phase string

// The phases of a cluster.
const (
	Creating Phase = "creating"
	Running  Phase = "running"
	Deleting Phase = "deleting"
	Failed   Phase = "failed"
	// Updating and Degraded are how status shows a running cluster. No record holds them.
	Updating Phase = "updating"
	Degraded Phase = "degraded"
)

// Record is everything known about one cluster.
type Record struct {
	Version int     `json:"version"`
	Cluster Cluster `json:"cluster"`
	Phase   Phase   `json:"phase"`
	Founder Founder `json:"founder,omitzero"`
	Nodes   []Node  `json:"nodes,omitempty"`
	// Dismantled is set once a delete or an undo has begun. Nothing is built on what remains.
	Dismantled bool `json:"dismantled,omitempty"`
	// Unshared is why the copies of the record, on the control planes or in S3, are out of date.
	Unshared string `json:"unshared,omitempty"`
	// Unconfirmed is the time of a record that was taken over while its control planes were silent. They may have a newer one.
	Unconfirmed time.Time `json:"unconfirmed,omitzero"`
	// HoldsReboots is set while kured's lock may be slipway's.
	HoldsReboots bool `json:"holdsReboots,omitempty"`
	// Restoring is set from when a restore stops the control planes until etcd is back.
	Restoring bool      `json:"restoring,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Founder is the control plane that starts etcd. It is recorded before it is told.
type Founder struct {
	Node string `json:"node,omitempty"`
	// Founded is set before any other node is let in. From then on there is never another founder.
	Founded bool `json:"founded,omitempty"`
}

// Change is an edit of a record. Its zero fields change nothing.
type Change struct {
	Cluster      *Cluster   `json:"cluster,omitempty"`
	Phase        Phase      `json:"phase,omitempty"`
	Founder      *Founder   `json:"founder,omitempty"`
	Unshared     *string    `json:"unshared,omitempty"`
	Unconfirmed  *time.Time `json:"unconfirmed,omitempty"`
	HoldsReboots *bool      `json:"holdsReboots,omitempty"`
	Restoring    *bool      `json:"restoring,omitempty"`
	// Nodes are added, or replace those of the same name.
	Nodes []Node `json:"nodes,omitempty"`
	// Removed names nodes that are no more.
	Removed []string `json:"removed,omitempty"`
}

// Apply makes the change.
func (r *Record) Apply(change Change, now time.Time) {
	set(&r.Cluster, change.Cluster)
	if change.Phase != "" {
		r.Phase = change.Phase
		r.Dismantled = r.Dismantled || r.Phase == Deleting
	}
	set(&r.Founder, change.Founder)
	set(&r.Unshared, change.Unshared)
	set(&r.Unconfirmed, change.Unconfirmed)
	set(&r.HoldsReboots, change.HoldsReboots)
	set(&r.Restoring, change.Restoring)
	for _, node := range change.Nodes {
		if i := r.index(node.Name); i >= 0 {
			r.Nodes[i] = node
		} else {
			r.Nodes = append(r.Nodes, node)
		}
	}
	r.Nodes = slices.DeleteFunc(r.Nodes, func(n Node) bool { return slices.Contains(change.Removed, n.Name) })
	r.UpdatedAt = now
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// Node returns the node of that name, or the zero Node.
func (r *Record) Node(name string) Node {
	if i := r.index(name); i >= 0 {
		return r.Nodes[i]
	}
	return Node{}
}

func (r *Record) index(name string) int {
	return slices.IndexFunc(r.Nodes, func(n Node) bool { return n.Name == name })
}

// Select returns the nodes that match.
func (r *Record) Select(match func(Node) bool) []Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(n Node) bool { return !match(n) })
}

// IsProtected reports whether the cluster refuses to be deleted. One that never came to run has nothing to protect.
func (r *Record) IsProtected() bool { return r.Cluster.Spec.Protect && r.Phase == Running }

// InPool returns a pool's nodes.
func (r *Record) InPool(pool string) []Node {
	return r.Select(func(n Node) bool { return n.Pool == pool })
}
