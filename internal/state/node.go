package state

import (
	"cmp"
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
	// Draining can still go back to Ready. Removing cannot.
	Draining NodePhase = "draining"
	Removing NodePhase = "removing"
)

// NodePhases lists them in that order.
var NodePhases = []NodePhase{Pending, Provisioning, Installing, Booting, Preparing, Prepared, Joining, Joined, Ready, Draining, Removing}

// Node is one server and the Kubernetes node on it. Both have its Name.
type Node struct {
	Name           string    `json:"name"`
	Pool           string    `json:"pool"`
	Role           spec.Role `json:"role"`
	PlacementGroup string    `json:"placementGroup"`
	// Recipe is what the node was to be. It outlasts changes to its pool.
	Recipe Recipe      `json:"recipe"`
	Family spec.Family `json:"family,omitempty"`

	Phase NodePhase `json:"phase"`
	// Replaced counts the bad servers that were thrown away for this node; ReplacedFor is the last one's fault.
	Replaced    int    `json:"replaced,omitempty"`
	ReplacedFor string `json:"replacedFor,omitempty"`

	Server
	// Interface is the network interface that has the private address.
	Interface string `json:"interface,omitempty"`
	// APIAddress is what APIName resolves to on the node.
	APIAddress string `json:"apiAddress,omitempty"`
	// Upkeep is Cluster.Upkeep as of when the node was last configured.
	Upkeep string `json:"upkeep,omitempty"`
	// Chore is what is being done to a Ready node, which may be cordoned for it.
	Chore NodePhase `json:"chore,omitempty"`
	// NextRelease is one that the node may run already: its upgrade was begun, and neither finished nor taken back.
	NextRelease string `json:"nextRelease,omitempty"`
}

// The chores, beside Draining.
const (
	Upgrading NodePhase = "upgrading"
	Renewing  NodePhase = "renewing"
)

// NewestRelease is the newest that the node may run.
func (n Node) NewestRelease() string { return cmp.Or(n.NextRelease, n.Recipe.Release) }

// Recipe is the settings that a node was made with. Only an upgrade changes one of them.
type Recipe struct {
	Offer
	OS      spec.OS `json:"os"`
	Release string  `json:"release"`
}

// Server is a node's machine at Hetzner. After a stock-out, its type or location is not the recipe's.
type Server struct {
	ServerID int64 `json:"serverID,omitempty"`
	Offer
	Addresses
}

// Addresses are those of a server or load balancer.
type Addresses struct {
	PublicIPv4  string `json:"publicIPv4,omitempty"`
	PublicIPv6  string `json:"publicIPv6,omitempty"`
	PrivateIPv4 string `json:"privateIPv4,omitempty"`
}

// Names returns those of the nodes.
func Names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// Reached reports whether the node is in the phase or past it.
func (n Node) Reached(phase NodePhase) bool {
	return slices.Index(NodePhases, n.Phase) >= slices.Index(NodePhases, phase)
}

// IsControlPlane reports whether the node runs the API and etcd.
func (n Node) IsControlPlane() bool { return n.Role == spec.ControlPlane }

// IsWorker reports whether the node only runs pods.
func (n Node) IsWorker() bool { return !n.IsControlPlane() }

// IsMember reports whether the node has joined and is not on its way out for good.
func (n Node) IsMember() bool { return n.Reached(Joined) && n.Phase != Removing }

// ServesAPI reports whether the node is a control plane that the cluster counts on.
func (n Node) ServesAPI() bool { return n.IsControlPlane() && n.IsMember() }

// HostKeys returns the node's two SSH host keys. The first is in user_data, which any process on the
// node can read, so the first login replaces it with the lasting one.
func (n Node) HostKeys(seed string) (first, lasting secret.SSHKey) {
	return secret.DeriveSSHKey(seed, "host/"+n.Name+"/first"), secret.DeriveSSHKey(seed, "host/"+n.Name+"/lasting")
}
