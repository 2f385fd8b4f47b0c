package state

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
)

// NodePhase is how far a node has come.
type NodePhase string

// The phases of a node, in order.
const (
	Pending      NodePhase = "pending"
	Provisioning NodePhase = "provisioning"
	Installing   NodePhase = "installing"
	Booting      NodePhase = "booting"
	Preparing    NodePhase = "preparing"
	Prepared     NodePhase = "prepared"
	Joining      NodePhase = "joining"
	Joined       NodePhase = "joined"
	Ready        NodePhase = "ready"
)

// NodePhases lists them in that order.
var NodePhases = []NodePhase{Pending, Provisioning, Installing, Booting, Preparing, Prepared, Joining, Joined, Ready}

// Node is one server and the Kubernetes node on it. Both have its Name.
type Node struct {
	Name string    `json:"name"`
	Pool string    `json:"pool"`
	Role spec.Role `json:"role"`
	// Serial is never used twice in a cluster, even where a name is. The host keys derive from it.
	Serial         int    `json:"serial"`
	PlacementGroup string `json:"placementGroup"`
	// Dedicated keeps workloads off a control plane.
	Dedicated bool `json:"dedicated,omitempty"`

	Phase NodePhase `json:"phase"`
	// Replaced counts the bad servers that were thrown away for this node; ReplacedFor is the last one's fault.
	Replaced    int    `json:"replaced,omitempty"`
	ReplacedFor string `json:"replacedFor,omitempty"`

	Server
	// Interface is the network interface that has the private address.
	Interface string `json:"interface,omitempty"`
}

// Server is a node's machine at Hetzner.
type Server struct {
	ServerID int64 `json:"serverID,omitempty"`
	Addresses
}

// Addresses are those of a server or load balancer.
type Addresses struct {
	PublicIPv4  string `json:"publicIPv4,omitempty"`
	PublicIPv6  string `json:"publicIPv6,omitempty"`
	PrivateIPv4 string `json:"privateIPv4,omitempty"`
}

// Reached reports whether the node is in the phase or past it.
func (n Node) Reached(phase NodePhase) bool {
	return slices.Index(NodePhases, n.Phase) >= slices.Index(NodePhases, phase)
}

// IsControlPlane reports whether the node runs the API and etcd.
func (n Node) IsControlPlane() bool { return n.Role == spec.ControlPlane }

// HostKeys returns the node's two SSH host keys. The first is in user_data, which any process on the
// node can read, so the first login replaces it with the lasting one.
func (n Node) HostKeys(seed string) (first, lasting secret.SSHKey) {
	return secret.DeriveSSHKey(seed, fmt.Sprintf("host/%d/first", n.Serial)),
		secret.DeriveSSHKey(seed, fmt.Sprintf("host/%d/lasting", n.Serial))
}
