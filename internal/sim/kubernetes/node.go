package kubernetes

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// A Node is one machine's part in a cluster: its kubelet and, on a control
// plane, its API server and etcd member. It stands for the data on the
// machine's disk, so a machine keeps it across restarts and reboots.
type Node struct {
	cluster      *Cluster
	config       NodeConfig
	controlPlane bool
	certificate  tls.Certificate

	// The cluster's mutex guards these.
	uptime    context.Context // nil or ended while the node is stopped
	halt      context.CancelFunc
	stoppedAt time.Time
	stopAPI   func()
}

// Cluster returns the cluster that the node belongs to.
func (n *Node) Cluster() *Cluster { return n.cluster }

// Start runs the node: a control plane serves the API and votes in etcd, and
// the kubelet registers. After [ErrUnavailable] the API keeps running, and
// Start can be called again. A dropped connection lasts until ctx ends.
func (n *Node) Start(ctx context.Context) error {
	c := n.cluster
	if n.controlPlane {
		if err := n.startControlPlane(); err != nil {
			return err
		}
	}
	if c.config.Endpoint != "" {
		if err := c.reach(ctx, n.config, c.config.Endpoint); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.etcd.hasQuorum() {
		return errNoQuorum
	}
	n.runLocked()
	c.registerLocked(n)
	return nil
}

func (n *Node) runLocked() {
	if !n.isRunning() {
		n.uptime, n.halt = context.WithCancel(n.cluster.world.ctx)
	}
	n.cluster.wake()
}

func (n *Node) isRunning() bool { return n.uptime != nil && n.uptime.Err() == nil }

func (n *Node) startControlPlane() error {
	c := n.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.etcd.has(n) {
		return fmt.Errorf("%s has been removed from the etcd cluster", n.config.Name)
	}
	if n.stopAPI == nil {
		listener, err := n.config.Host.Listen(APIPort)
		if err != nil {
			return err
		}
		n.stopAPI = n.serve(listener)
	}
	n.runLocked()
	c.etcd.promote(n)
	return nil
}

func (n *Node) serve(listener net.Listener) (stop func()) {
	server := &http.Server{
		Handler: api{n},
		TLSConfig: &tls.Config{
			Certificates: []tls.Certificate{n.certificate},
			ClientAuth:   tls.RequestClientCert,
			// A key exchange that costs little, as health checks make many.
			CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256},
		},
		// TCP health checks hang up before the handshake.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return func() {
		_ = listener.Close()
		n.config.Host.Cut(APIPort)
		_ = server.Close()
	}
}

// Stop ends the node's processes, as when its unit stops or its machine loses
// power. Its Node object and its etcd member stay: even a learner, which then
// blocks the next join. Stopping a stopped node does nothing.
func (n *Node) Stop() {
	c := n.cluster
	c.mu.Lock()
	stopAPI := n.stopAPI
	n.stopAPI = nil
	if n.isRunning() {
		n.halt()
		n.stoppedAt = time.Now()
	}
	c.wake()
	c.mu.Unlock()
	if stopAPI != nil {
		stopAPI()
	}
}

// Leave takes the node's member out of etcd, if there is a quorum to agree,
// and stops the node, as kubeadm reset does. Its Node object stays.
func (n *Node) Leave() {
	c := n.cluster
	c.mu.Lock()
	if c.etcd.has(n) && c.etcd.hasQuorum() {
		c.etcd.remove(n.config.Name)
	}
	c.mu.Unlock()
	n.Stop()
}

func (config NodeConfig) address() netip.Addr {
	return cmp.Or(config.Address, config.Host.Addresses().Public)
}
