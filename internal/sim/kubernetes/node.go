package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"
)

// A Node is one machine's part in a cluster: its kubelet and, on a control
// plane, its API server and etcd member. It stands for the data on the
// machine's disk, so a machine keeps it across restarts and reboots.
type Node struct {
	cluster *Cluster
	// config is as it joined.
	config       NodeConfig
	controlPlane bool
	member       membership

	// The cluster's mutex guards the rest.
	current    NodeConfig // as it started last
	apiVersion string
	// servedVersion is that of the API server that last used a control plane's data.
	servedVersion string
	servers       *servers        // nil unless a control plane runs
	uptime        context.Context // nil or ended while the kubelet is stopped
	halt          context.CancelFunc
	// linked is whether a worker's kubelet has a connection to the API.
	linked bool
	// knownServers are the API's addresses, as a k3s agent's load balancer last saw them.
	knownServers []string
	hung         bool
	// hasCNI is set once a CNI's pod has written its configuration.
	hasCNI      bool
	silentSince time.Time
}

// Cluster returns the cluster that the node belongs to.
func (n *Node) Cluster() *Cluster { return n.cluster }

// Removed is closed once a control plane's member has been taken out of etcd, and has stopped.
func (n *Node) Removed() <-chan struct{} { return n.member.removed }

// Configure takes over what a stopped node's program has read anew, for its next start.
func (n *Node) Configure(config NodeConfig) error {
	if config.Name != n.config.Name || config.address() != n.config.address() {
		return notModelled("a node that changes its name or address")
	}
	c := n.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if config.BootID != n.current.BootID {
		n.stopServersLocked()
	}
	config.Server = cmp.Or(config.Server, n.current.Server)
	if c.config.Distribution == K3s {
		n.apiVersion = config.Version
	} else {
		config.SANs = n.current.SANs
	}
	n.current = config
	return config.validate()
}

// Start runs the node: a control plane serves the API and votes in etcd, and
// the kubelet registers. After [ErrUnavailable] the API keeps running, and
// Start can be called again. A dropped connection lasts until ctx ends.
func (n *Node) Start(ctx context.Context) error {
	if n.controlPlane {
		if err := n.startControlPlane(ctx); err != nil {
			return err
		}
		return n.startKubelet(nil)
	}
	link, err := n.connect(ctx)
	if err != nil {
		return err
	}
	if err = n.startKubelet(link); err != nil {
		_ = link.Close()
	}
	return err
}

// startKubelet registers the node. A control plane needs no link, as its kubelet calls its own API server.
func (n *Node) startKubelet(link net.Conn) error {
	c := n.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.etcd.hasQuorum() {
		return errNoQuorum
	}
	if c.config.Distribution == K3s {
		if err := c.checkPasswordLocked(n.current); err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	n.stopKubeletLocked()
	uptime, halt := context.WithCancel(c.world.ctx)
	n.uptime, n.halt, n.linked = uptime, halt, link != nil
	if link != nil {
		go n.keepLink(uptime, link)
	}
	c.registerLocked(n)
	c.noteStepLocked(n)
	c.noteSkewLocked(n)
	return nil
}

// reports says whether the API hears from the node's kubelet. The node may be nil.
func (n *Node) reports() bool {
	if n == nil || n.uptime == nil || n.uptime.Err() != nil || n.hung {
		return false
	}
	return n.linked || n.isServing() && n.cluster.etcd.has(n)
}

// StopKubelet ends the kubelet alone. On kubeadm a control plane's static pods go on without it.
func (n *Node) StopKubelet() {
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	n.stopKubeletLocked()
}

func (n *Node) stopKubeletLocked() {
	if n.halt != nil {
		n.halt()
	}
	n.cluster.wake()
}

// Stop ends all the node's processes, as when k3s stops or the machine loses
// power. Its Node object and its etcd member stay: even a learner, which then
// blocks the next join. Stopping a stopped node does nothing.
func (n *Node) Stop() {
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	n.stopKubeletLocked()
	n.stopServersLocked()
}

// Leave does what kubeadm reset does: it asks etcd to remove the node's member,
// and stops the node whatever the answer. Its Node object stays.
func (n *Node) Leave() {
	c := n.cluster
	c.mu.Lock()
	if c.etcd.has(n) && c.etcd.leader != nil {
		// kubeadm tries for long enough to outlast a new peer's first seconds.
		_ = c.removeMemberLocked(c.etcd.leader, n.member.id, time.Now())
	}
	c.mu.Unlock()
	n.Stop()
}

func (config NodeConfig) address() netip.Addr {
	return cmp.Or(config.Address, config.Host.Addresses().Public)
}
