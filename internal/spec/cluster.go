// Package spec is the cluster file: its types, defaults and validation.
//
// The types are the single source of the file's keys. Beside its json name, a field's tag may
// give its default, and case:"lower" for a value whose letter case does not matter.
package spec

import (
	"cmp"
	"slices"
)

// MaxNetworkMembers is Hetzner's limit on the servers and load balancers in one network.
const MaxNetworkMembers = 100

// Cluster is a cluster file. After Parse, every default is filled in, except a missing Name.
type Cluster struct {
	Name string `json:"name,omitempty"`
	// Location is where the load balancer goes, and the servers of pools that name none. It sets the network zone.
	Location string `json:"location" default:"fsn1" case:"lower"`
	// Labels go on every Hetzner resource.
	Labels map[string]string `json:"labels,omitempty"`
	// Protect refuses the cluster's deletion, in slipway and at Hetzner.
	Protect bool `json:"protect,omitempty"`
	// Expires is how long the cluster lives, from when the key is set. Zero means never.
	Expires    Duration   `json:"expires,omitempty"`
	Kubernetes Kubernetes `json:"kubernetes"`
	OS         OS         `json:"os"`
	Pools      []Pool     `json:"pools"`
	Addons     Addons     `json:"addons"`
	Upgrades   Upgrades   `json:"upgrades,omitzero"`
	Backups    Backups    `json:"backups,omitzero"`
}

// Kubernetes says what runs on the nodes.
type Kubernetes struct {
	Distribution Distribution `json:"distribution" default:"k3s"`
	// Version is a minor (1.36), an exact version (1.36.3, 1.36.3+k3s1) without a leading v, or a channel.
	// Empty means the catalog's default.
	Version string `json:"version,omitempty" case:"lower"`
	CNI     CNI    `json:"cni" default:"flannel"`
}

// Distribution is a way of installing Kubernetes.
type Distribution string

// The distributions.
const (
	K3s     Distribution = "k3s"
	Kubeadm Distribution = "kubeadm"
)

func (Distribution) choices() choices { return oneOf(K3s, Kubeadm).andLater("k0s") }

// CNI is the pod network.
type CNI string

// Flannel is the default pod network.
const Flannel CNI = "flannel"

func (CNI) choices() choices { return oneOf(Flannel).andLater("calico", "cilium", "none") }

// defaultImage is for a cluster that names no operating system.
const defaultImage = "ubuntu-24.04"

// OS names a node's operating system: an Image, or a URL with its SHA256 and Family.
type OS struct {
	// Image is a Hetzner image, a snapshot ID or an image in the catalog.
	Image string `json:"image,omitempty" case:"lower"`
	// URL is a disk image of one's own, which the rescue system writes.
	URL    string `json:"url,omitempty"`
	SHA256 string `json:"sha256,omitempty" case:"lower"`
	Family Family `json:"family,omitempty"`
	// AutoUpdate turns on the system's own updater. Cluster.AutoUpdates gives the result for a pool.
	AutoUpdate *bool `json:"autoUpdate,omitempty"`
}

// disk is the part that says what a server boots.
func (os OS) disk() OS {
	os.AutoUpdate = nil
	return os
}

// Family is how a disk image takes its first-boot settings.
type Family string

// The families.
const (
	CloudInit Family = "cloud-init"
	Ignition  Family = "ignition"
)

func (Family) choices() choices { return oneOf(CloudInit, Ignition) }

// Pool is a group of like nodes.
type Pool struct {
	Name string `json:"name"`
	Role Role   `json:"role" default:"worker"`
	// Type is a Hetzner server type.
	Type string `json:"type" case:"lower"`
	// FallbackTypes are tried in turn when Type is out of stock.
	FallbackTypes []string `json:"fallbackTypes,omitempty" case:"lower"`
	// Count is the number of nodes. With Autoscale it is the starting size, by default the minimum.
	Count int `json:"count" default:"1"`
	// Autoscale is nil for a pool of a fixed size.
	Autoscale *Autoscale `json:"autoscale,omitempty"`
	// AutoRepair replaces a node that stays NotReady or whose server is gone.
	AutoRepair bool `json:"autoRepair,omitempty"`
	// Locations are taken in turn by the nodes. Cluster.PoolLocations applies the default.
	Locations []string `json:"locations,omitempty" case:"lower"`
	// Labels go on the pool's servers, over the cluster's.
	Labels map[string]string `json:"labels,omitempty"`
	// NodeLabels and Taints go on the pool's Kubernetes nodes.
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	Taints     []Taint           `json:"taints,omitempty"`
	// OS overrides the cluster's. Cluster.PoolOS gives the result.
	OS OS `json:"os,omitzero"`
}

// Autoscale is the range of sizes within which a worker pool follows its pods.
type Autoscale struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// Role is what a pool's nodes do.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

func (Role) choices() choices { return oneOf(ControlPlane, Worker).andLater("ingress") }

// Addons switches the optional addons. The cloud controller manager is always there.
type Addons struct {
	CSI   Addon `json:"csi"`
	Kured Kured `json:"kured,omitzero"`
}

// Kured reboots the nodes whose updates ask for it. Cluster.HasKured applies the default.
type Kured struct {
	Enabled *bool `json:"enabled,omitempty"`
}

// Addon is the settings that every addon has.
type Addon struct {
	Enabled bool `json:"enabled" default:"true"`
}

// Count is the number of nodes with the role.
func (c Cluster) Count(role Role) int {
	n := 0
	for _, pool := range c.Pools {
		if pool.Role == role {
			n += pool.Count
		}
	}
	return n
}

// HasLoadBalancer reports whether the API stands behind a load balancer.
func (c Cluster) HasLoadBalancer() bool { return c.Count(ControlPlane) > 1 }

// Members is what the cluster puts in its network: the servers at their present counts, and the API's load balancer.
func (c Cluster) Members() int {
	members := c.Count(ControlPlane) + c.Count(Worker)
	if c.HasLoadBalancer() {
		members++
	}
	return members
}

// Pool finds a pool by its name.
func (c Cluster) Pool(name string) (Pool, bool) {
	i := slices.IndexFunc(c.Pools, func(pool Pool) bool { return pool.Name == name })
	if i < 0 {
		return Pool{}, false
	}
	return c.Pools[i], true
}

// PoolLocations is where the pool's nodes go: its own locations, or else the cluster's.
func (c Cluster) PoolLocations(pool Pool) []string {
	if len(pool.Locations) == 0 {
		return []string{c.Location}
	}
	return pool.Locations
}

// AutoUpdates reports whether the pool's nodes install their system's updates.
func (c Cluster) AutoUpdates(pool Pool) bool {
	return *cmp.Or(pool.OS.AutoUpdate, c.OS.AutoUpdate, new(true))
}

// HasKured reports whether nodes reboot by themselves. By default a lone control plane is spared that, as it takes the API down.
func (c Cluster) HasKured() bool {
	return *cmp.Or(c.Addons.Kured.Enabled, new(c.Count(ControlPlane) > 1 && slices.ContainsFunc(c.Pools, c.AutoUpdates)))
}

// PoolOS is the disk of the pool's nodes: the cluster's, overridden key by key.
// An image replaces all of it, and a URL never inherits the hash of another.
func (c Cluster) PoolOS(pool Pool) OS {
	own, inherited := pool.OS.disk(), c.OS.disk()
	if own.Image != "" {
		return own
	}
	if own.URL != "" && own.URL != inherited.URL {
		inherited = OS{URL: own.URL, Family: inherited.Family}
	}
	inherited.SHA256 = cmp.Or(own.SHA256, inherited.SHA256)
	inherited.Family = cmp.Or(own.Family, inherited.Family)
	return inherited
}
