// Package spec is the cluster file: its types, defaults and validation.
package spec

// Cluster is a cluster file. After Parse, every default is filled in, except a missing Name.
type Cluster struct {
	Name string `json:"name,omitempty"`
	// Location is where servers and the load balancer go; it sets the network zone.
	Location string `json:"location"`
	// Labels go on every Hetzner resource.
	Labels     map[string]string `json:"labels,omitempty"`
	Kubernetes Kubernetes        `json:"kubernetes"`
	OS         OS                `json:"os"`
	Pools      []Pool            `json:"pools"`
	Addons     Addons            `json:"addons"`
}

// Kubernetes says what runs on the nodes.
type Kubernetes struct {
	Distribution Distribution `json:"distribution"`
	// Version is a minor (1.36) or an exact version (1.36.3, 1.36.3+k3s1), without a leading v.
	// Empty means the catalog's default.
	Version string `json:"version,omitempty"`
	CNI     CNI    `json:"cni"`
}

// Distribution is a way of installing Kubernetes.
type Distribution string

// The distributions.
const (
	K3s     Distribution = "k3s"
	Kubeadm Distribution = "kubeadm"
)

// CNI is the pod network.
type CNI string

// Flannel is the default pod network.
const Flannel CNI = "flannel"

// OS names a node's operating system: an Image, or a URL with its SHA256 and Family.
type OS struct {
	// Image is a Hetzner image, a snapshot ID or an image in the catalog.
	Image string `json:"image,omitempty"`
	// URL is a disk image of one's own, which the rescue system writes.
	URL    string `json:"url,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	Family Family `json:"family,omitempty"`
}

// Family is how a disk image takes its first-boot settings.
type Family string

// The families.
const (
	CloudInit Family = "cloud-init"
	Ignition  Family = "ignition"
)

// Pool is a group of like nodes.
type Pool struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Type is a Hetzner server type.
	Type  string `json:"type"`
	Count int    `json:"count"`
	// Labels go on the pool's servers, over the cluster's.
	Labels map[string]string `json:"labels,omitempty"`
	// OS overrides the cluster's. Cluster.PoolOS gives the result.
	OS OS `json:"os,omitzero"`
}

// Role is what a pool's nodes do.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Addons switches the optional addons. The cloud controller manager is always there.
type Addons struct {
	CSI Addon `json:"csi"`
}

// Addon is the settings that every addon has.
type Addon struct {
	Enabled bool `json:"enabled"`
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

// PoolOS is the operating system of the pool's nodes.
func (c Cluster) PoolOS(pool Pool) OS {
	if pool.OS == (OS{}) {
		return c.OS
	}
	return pool.OS
}
