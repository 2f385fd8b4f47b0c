package state

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/timing"
)

const (
	// APIName is the one name by which nodes and kubeconfigs know the API, whatever stands behind it.
	APIName = "api.slipway.internal"
	// APIPort is the Kubernetes API's port, on control planes and on the load balancer.
	APIPort = 6443
)

// Cluster is the part of the record that all nodes share.
type Cluster struct {
	// ID is random. Only resources labelled with it are the cluster's.
	ID       string       `json:"id"`
	Spec     spec.Cluster `json:"spec"`
	Settings Settings     `json:"settings"`
	Ranges   Ranges       `json:"ranges,omitzero"`
	Pins     Pins         `json:"pins,omitzero"`
	Keys     Keys         `json:"keys,omitzero"`
	Infra    Infra        `json:"infra,omitzero"`
	// API is where the Kubernetes API answers: the load balancer, or else a control plane.
	API Addresses `json:"api,omitzero"`
	// Addons are those that have rolled out.
	Addons Addons `json:"addons,omitzero"`
	// ExpiresAt is when the cluster deletes itself. Zero means never.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// Numbers is the highest number that a node of each pool has had. No name is used twice.
	Numbers map[string]int `json:"numbers,omitempty"`
	// Scaled names the pools whose count was set by scale since the last apply.
	Scaled []string `json:"scaled,omitempty"`
	// Secrets are the values of the file's secrets, by their keys.
	Secrets map[string]secret.Sealed `json:"secrets,omitempty"`
	// BackupsSince is when their settings last changed. None is overdue before one could have been taken.
	BackupsSince time.Time `json:"backupsSince,omitzero"`
	// Grants are the colleagues who have access, by user.
	Grants map[string]Grant `json:"grants,omitempty"`
	Charge Charge           `json:"charge,omitzero"`
}

// Grant is one colleague's access.
type Grant struct {
	// Role is a ClusterRole.
	Role string `json:"role"`
	// Serial is in the user name that the certificate has, so a new grant never revives an old certificate.
	Serial    string    `json:"serial"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Subject is the name by which Kubernetes knows the user.
func (g Grant) Subject(user string) string { return "slipway:" + user + ":" + g.Serial }

// Charge is an engine's claim to a cluster.
type Charge struct {
	// Term is new with each hand-over. It tells two holders of one sealing key apart.
	Term string `json:"term,omitempty"`
	// Contestable means that a copy of the record has left the engine, so another may have taken charge since.
	Contestable bool `json:"contestable,omitempty"`
}

// Owner is the label of the engine with this key and term.
func (c Charge) Owner(key *secret.Key) string {
	return strings.TrimSuffix(key.Fingerprint()+"-"+c.Term, "-")
}

// Addons are the addons in a cluster. The digest changes with anything that goes into them.
type Addons struct {
	Names  []string `json:"names"`
	Digest string   `json:"digest"`
}

// Settings are taken from the environment once, so that another shell cannot aim a cluster elsewhere.
type Settings struct {
	Token    secret.Sealed `json:"token,omitempty"`
	Endpoint string        `json:"endpoint,omitempty"`
	Catalog  string        `json:"catalog,omitempty"`
	// Proxy is sealed because its URL may hold a password.
	Proxy     secret.Sealed `json:"proxy,omitempty"`
	TimeScale float64       `json:"timeScale,omitempty"`
}

// Timing is the cluster's deadlines and intervals.
func (s Settings) Timing() timing.Timing { return timing.New(s.TimeScale) }

// Ranges are the cluster's address ranges.
type Ranges struct {
	Network  netip.Prefix `json:"network"`
	Subnet   netip.Prefix `json:"subnet"`
	Pods     netip.Prefix `json:"pods"`
	Services netip.Prefix `json:"services"`
}

// DefaultRanges are those of a new cluster.
func DefaultRanges() Ranges {
	return Ranges{
		Network:  netip.MustParsePrefix("10.0.0.0/16"),
		Subnet:   netip.MustParsePrefix("10.0.0.0/24"),
		Pods:     netip.MustParsePrefix("10.244.0.0/16"),
		Services: netip.MustParsePrefix("10.96.0.0/16"),
	}
}

// Gateway is the router of every subnet: the network's first address.
func (r Ranges) Gateway() netip.Addr { return r.Network.Addr().Next() }

// DNS is the cluster's name server: by custom, the tenth service address.
func (r Ranges) DNS() netip.Addr {
	address := r.Services.Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

// Pins are what preflight made of the cluster file's names: exact releases, images and hashes.
type Pins struct {
	Zone    string `json:"zone"`
	Release string `json:"release"`
	// Files are the distribution's downloads, by their names in the catalog.
	Files                 map[catalog.Arch]map[string]catalog.Download `json:"files"`
	IgnorePreflightErrors []string                                     `json:"ignorePreflightErrors,omitempty"`
	EtcdImageTag          string                                       `json:"etcdImageTag,omitempty"`
	// NewestMinor is the last that every addon supports, if any has a limit.
	NewestMinor string `json:"newestMinor,omitempty"`
	// Machines are keyed by pool.
	Machines map[string]Machine          `json:"machines"`
	Addons   map[string]catalog.Download `json:"addons,omitempty"`
}

// Machine is what a pool's servers are made from.
type Machine struct {
	Arch    catalog.Arch `json:"arch"`
	ImageID int64        `json:"imageID"`
	Family  spec.Family  `json:"family"`
	// Disk, if set, is written over the image from the rescue system.
	Disk *catalog.Download `json:"disk,omitempty"`
	// The sizes are those of the pool's own type.
	Cores    int     `json:"cores"`
	DiskGB   int     `json:"diskGB"`
	MemoryGB float32 `json:"memoryGB"`
	// Offers are the pool's types and locations that go together, those in stock first.
	Offers []Offer `json:"offers"`
}

// Candidates are the ways to get a node its server, best first: its own location before another,
// and after a bad server, the pool's next type.
func (m Machine) Candidates(node Node) []Offer {
	elsewhere := func(o Offer) bool { return o.Location != node.Recipe.Location }
	here := slices.DeleteFunc(slices.Clone(m.Offers), elsewhere)
	if len(here) > 0 {
		turn := node.Replaced % len(here)
		here = slices.Concat(here[turn:], here[:turn])
	}
	return append(here, slices.DeleteFunc(slices.Clone(m.Offers), func(o Offer) bool { return !elsewhere(o) })...)
}

// Offer is a server type at a location.
type Offer struct {
	Type     string `json:"type,omitempty"`
	Location string `json:"location,omitempty"`
}

// Infra is the Hetzner resources that the nodes share.
type Infra struct {
	NetworkID       int64               `json:"networkID"`
	SSHKeyID        int64               `json:"sshKeyID"`
	Firewalls       map[spec.Role]int64 `json:"firewalls"`
	PlacementGroups map[string]int64    `json:"placementGroups"`
	LoadBalancer    LoadBalancer        `json:"loadBalancer,omitzero"`
}

// LoadBalancer stands before the control planes.
type LoadBalancer struct {
	ID       int64  `json:"id"`
	Location string `json:"location"`
	Addresses
}

// LacksLoadBalancer reports whether one must be made: there is none, or none in the cluster's location.
func (c Cluster) LacksLoadBalancer() bool {
	return c.Spec.HasLoadBalancer() && c.Infra.LoadBalancer.Location != c.Spec.Location
}

// For returns the slice of the cluster that one node's workflow needs.
func (c Cluster) For(node Node) Cluster {
	c.Spec.Pools = []spec.Pool{c.Pool(node)}
	c.Pins.Machines = map[string]Machine{node.Pool: c.Machine(node)}
	c.Pins.Addons, c.Numbers, c.Grants = nil, nil, nil
	c.Infra.PlacementGroups = map[string]int64{node.PlacementGroup: c.Infra.PlacementGroups[node.PlacementGroup]}
	if !node.IsControlPlane() {
		c.Keys.ControlPlane, c.Secrets = ControlPlaneKeys{}, nil
	}
	return c
}

// Account returns the slice that is enough to label, find and remove the cluster's resources.
func (c Cluster) Account() Cluster {
	return Cluster{
		ID: c.ID, Settings: c.Settings, ExpiresAt: c.ExpiresAt, Charge: c.Charge,
		Spec: spec.Cluster{Name: c.Spec.Name, Labels: c.Spec.Labels, Protect: c.Spec.Protect},
	}
}

// Pool returns the node's pool.
func (c Cluster) Pool(node Node) spec.Pool {
	pool, _ := c.Spec.Pool(node.Pool)
	return pool
}

// Machine returns what the node's server is made from.
func (c Cluster) Machine(node Node) Machine { return c.Pins.Machines[node.Pool] }

// FindsAPI reports whether the API's name leads the node to the API. A control plane may be its own.
func (c Cluster) FindsAPI(node Node) bool {
	return node.APIAddress == c.API.PrivateIPv4 || node.APIAddress == node.PrivateIPv4
}

// Upkeep is a digest of the settings that a node carries out by itself: updates, and on a control plane, backups.
func (c Cluster) Upkeep(node Node) string {
	settings := fmt.Sprint(c.Spec.AutoUpdates(c.Pool(node)))
	if b := c.Spec.Backups; node.IsControlPlane() {
		settings += fmt.Sprint(b.Every, b.Keep, b.S3, c.Secrets[spec.AccessKeyKey], c.Secrets[spec.SecretKeyKey])
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(settings)))
}
