package workflows

import (
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Status is the answer to the status query.
type Status struct {
	Name         string            `json:"name"`
	ID           string            `json:"id"`
	Phase        state.Phase       `json:"phase"`
	Distribution spec.Distribution `json:"distribution"`
	Version      string            `json:"version"`
	Location     string            `json:"location"`
	Network      netip.Prefix      `json:"network"`
	Endpoint     string            `json:"endpoint"`
	IPv4Address  string            `json:"ipv4Address"`
	PodCIDRs     []netip.Prefix    `json:"podCIDRs"`
	ServiceCIDRs []netip.Prefix    `json:"serviceCIDRs"`
	Labels       map[string]string `json:"labels"`
	CreatedAt    time.Time         `json:"createdAt"`
	UpdatedAt    time.Time         `json:"updatedAt"`
	// Operation is the one that runs now, if any.
	Operation     *Operation   `json:"operation"`
	LastOperation *Operation   `json:"lastOperation,omitempty"`
	Pools         []PoolStatus `json:"pools"`
	// Refused are the latest signals that were turned down. A signal has no other answer.
	Refused []Refusal `json:"refused,omitempty"`
}

// PoolStatus is one pool. Count is the number of nodes that it should have.
type PoolStatus struct {
	Name  string       `json:"name"`
	Role  spec.Role    `json:"role"`
	Type  string       `json:"type"`
	Count int          `json:"count"`
	Ready int          `json:"ready"`
	Nodes []NodeStatus `json:"nodes"`
}

// NodeStatus is one node.
type NodeStatus struct {
	Name     string          `json:"name"`
	Phase    state.NodePhase `json:"phase"`
	ServerID int64           `json:"serverID"`
	Version  string          `json:"version"`
	state.Addresses
	Replaced    int    `json:"replaced,omitempty"`
	ReplacedFor string `json:"replacedFor,omitempty"`
}

// OperationKind is what an operation does.
type OperationKind string

// The operations.
const (
	CreateOperation OperationKind = "create"
	DeleteOperation OperationKind = "delete"
)

// Operation is one change to a cluster.
type Operation struct {
	Kind       OperationKind `json:"kind"`
	WorkflowID string        `json:"workflowID,omitempty"`
	Step       string        `json:"step,omitempty"`
	StartedAt  time.Time     `json:"startedAt,omitzero"`
	EndedAt    time.Time     `json:"endedAt,omitzero"`
	Outcome
}

// Outcome is how an operation ended.
type Outcome struct {
	Failure *Failure `json:"failure,omitempty"`
	// Gone means that the cluster is no more: it was deleted, or its create was undone.
	Gone bool `json:"gone,omitempty"`
	// UndoFailure is why a failed create could not be undone.
	UndoFailure *Failure `json:"undoFailure,omitempty"`
	// Left is what could not be removed, and Kept the volumes that were spared on purpose.
	Left []cloud.Resource `json:"left,omitempty"`
	Kept []cloud.Resource `json:"kept,omitempty"`
}

// Refusal is a signal that was turned down.
type Refusal struct {
	Signal string    `json:"signal"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// Endpoint is the URL of the cluster's API, or empty while it has none.
func Endpoint(r *state.Record) string {
	if address := r.APIAddress().PublicIPv4; address != "" {
		return "https://" + net.JoinHostPort(address, strconv.Itoa(state.APIPort))
	}
	return ""
}

func (c *cluster) status() (Status, error) {
	r := &c.Record
	desired, ranges := r.Cluster.Spec, r.Cluster.Ranges
	s := Status{
		Name: desired.Name, ID: r.Cluster.ID, Phase: r.Phase,
		Distribution: desired.Kubernetes.Distribution, Version: r.Cluster.Pins.Release, Location: desired.Location,
		Network: ranges.Network, PodCIDRs: []netip.Prefix{ranges.Pods}, ServiceCIDRs: []netip.Prefix{ranges.Services},
		Endpoint: Endpoint(r), IPv4Address: r.APIAddress().PublicIPv4,
		Labels: desired.Labels, CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt,
		Operation: c.running, LastOperation: c.Last, Refused: c.Refused, Pools: []PoolStatus{},
	}
	if s.Labels == nil {
		s.Labels = map[string]string{}
	}
	if kind := c.due(); s.Operation == nil && kind != "" {
		s.Operation = &Operation{Kind: kind}
	}
	for _, pool := range desired.Pools {
		s.Pools = append(s.Pools, poolStatus(r, pool))
	}
	return s, nil
}

func poolStatus(r *state.Record, pool spec.Pool) PoolStatus {
	s := PoolStatus{Name: pool.Name, Role: pool.Role, Type: pool.Type, Count: pool.Count, Nodes: []NodeStatus{}}
	for _, node := range r.Select(func(n state.Node) bool { return n.Pool == pool.Name }) {
		s.Nodes = append(s.Nodes, NodeStatus{
			Name: node.Name, Phase: node.Phase, ServerID: node.ServerID, Version: r.Cluster.Pins.Release,
			Addresses: node.Addresses, Replaced: node.Replaced, ReplacedFor: node.ReplacedFor,
		})
		if node.Phase == state.Ready {
			s.Ready++
		}
	}
	return s
}
