package workflows

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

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
	Operation     *Operation    `json:"operation"`
	LastOperation *Operation    `json:"lastOperation,omitempty"`
	Pools         []PoolStatus  `json:"pools"`
	ExpiresAt     time.Time     `json:"expiresAt,omitzero"`
	Protected     bool          `json:"protected,omitempty"`
	Upgrades      UpgradeStatus `json:"upgrades"`
	// NewestBackup and CertificatesExpireAt, the earliest end of any, are left out until the nodes have been asked.
	NewestBackup         time.Time `json:"newestBackup,omitzero"`
	CertificatesExpireAt time.Time `json:"certificatesExpireAt,omitzero"`
	// Access is the colleagues who have it, by user.
	Access map[string]state.Grant `json:"access,omitempty"`
	// Queue is the requests that wait for their turn.
	Queue    []Ticket `json:"queue,omitempty"`
	Requests Ledger   `json:"requests"`
	// Warnings are what needs a look. With any about the nodes, the phase is degraded.
	Warnings []string `json:"warnings,omitempty"`
}

// UpgradeStatus is the maintenance window, and the last upgrade.
type UpgradeStatus struct {
	Window   spec.Window `json:"window,omitzero"`
	Timezone string      `json:"timezone,omitempty"`
	// Schedule is the ID of the Temporal Schedule. The command line fills in NextRun and Paused from that.
	Schedule string    `json:"schedule,omitempty"`
	NextRun  time.Time `json:"nextRun,omitzero"`
	Paused   bool      `json:"paused,omitempty"`
	// Missed counts the windows that passed with no engine or worker running, or behind another operation.
	Missed int        `json:"missed"`
	Last   *Operation `json:"last,omitempty"`
}

// PoolStatus is one pool. Count is the number of nodes that it should have.
type PoolStatus struct {
	Name      string          `json:"name"`
	Role      spec.Role       `json:"role"`
	Type      string          `json:"type"`
	Count     int             `json:"count"`
	Autoscale *spec.Autoscale `json:"autoscale,omitempty"`
	Ready     int             `json:"ready"`
	Nodes     []NodeStatus    `json:"nodes"`
}

// NotReady is how status shows a node that was Ready and is no longer.
const NotReady state.NodePhase = "notReady"

// NodeStatus is one node.
type NodeStatus struct {
	Name     string          `json:"name"`
	Phase    state.NodePhase `json:"phase"`
	ServerID int64           `json:"serverID"`
	Version  string          `json:"version"`
	state.Offer
	state.Addresses
	Replaced      int    `json:"replaced,omitempty"`
	ReplacedFor   string `json:"replacedFor,omitempty"`
	RebootPending bool   `json:"rebootPending,omitempty"`
}

// Endpoint is the URL of the cluster's API, or empty while it has none.
func Endpoint(c state.Cluster) string {
	if c.API.PublicIPv4 == "" {
		return ""
	}
	return "https://" + net.JoinHostPort(c.API.PublicIPv4, strconv.Itoa(state.APIPort))
}

func (c *cluster) status() (Status, error) {
	r := &c.Record
	desired, ranges := r.Cluster.Spec, r.Cluster.Ranges
	s := Status{
		Name: desired.Name, ID: r.Cluster.ID, Phase: r.Phase,
		Distribution: desired.Kubernetes.Distribution, Version: r.Cluster.Pins.Release, Location: desired.Location,
		Network: ranges.Network, PodCIDRs: []netip.Prefix{ranges.Pods}, ServiceCIDRs: []netip.Prefix{ranges.Services},
		Endpoint: Endpoint(r.Cluster), IPv4Address: r.Cluster.API.PublicIPv4,
		Labels: desired.Labels, CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt, ExpiresAt: r.Cluster.ExpiresAt, Protected: r.IsProtected(),
		Operation: c.running, LastOperation: c.Last, Requests: c.Ledger, Pools: []PoolStatus{},
		NewestBackup: c.Audit.NewestBackup, CertificatesExpireAt: c.Audit.CertificatesExpireAt, Access: r.Cluster.Grants,
		Upgrades: UpgradeStatus{Missed: c.MissedWindows, Last: c.LastUpgrade},
	}
	if u := desired.Upgrades; !u.Window.IsZero() {
		s.Upgrades.Window, s.Upgrades.Timezone, s.Upgrades.Schedule = u.Window, u.Timezone, ScheduleID(s.ID)
	}
	if s.Labels == nil {
		s.Labels = map[string]string{}
	}
	if kind := c.due(); s.Operation == nil && kind != "" {
		s.Operation = &Operation{Kind: kind, Request: c.Active.ticket()}
	}
	for _, request := range c.Queue {
		s.Queue = append(s.Queue, request.Ticket)
	}
	for _, pool := range desired.Pools {
		s.Pools = append(s.Pools, c.poolStatus(pool))
	}
	if r.Phase == state.Running {
		s.Warnings = c.ailments(s)
		if s.Operation != nil {
			s.Phase = state.Updating
		} else if len(s.Warnings) > 0 {
			s.Phase = state.Degraded
		}
	}
	s.Warnings = append(s.Warnings, c.cautions()...)
	return s, nil
}

func (c *cluster) poolStatus(pool spec.Pool) PoolStatus {
	s := PoolStatus{Name: pool.Name, Role: pool.Role, Type: pool.Type, Count: pool.Count, Autoscale: pool.Autoscale, Nodes: []NodeStatus{}}
	for _, node := range c.Record.InPool(pool.Name) {
		if _, troubled := c.Health.Nodes[node.Name]; troubled && node.Phase == state.Ready {
			node.Phase = NotReady
		}
		if node.Chore != "" && c.running != nil {
			node.Phase = node.Chore
		}
		s.Nodes = append(s.Nodes, NodeStatus{
			Name: node.Name, Phase: node.Phase, ServerID: node.ServerID, Version: node.Recipe.Release,
			Offer: node.Offer, Addresses: node.Addresses, Replaced: node.Replaced, ReplacedFor: node.ReplacedFor,
			RebootPending: slices.Contains(c.Audit.Reboots, node.Name),
		})
		if node.Phase == state.Ready {
			s.Ready++
		}
	}
	return s
}
