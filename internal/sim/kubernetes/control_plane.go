package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/slipway/slipway/internal/sim/vnet"
)

// ErrRemoved is why a control plane whose member is no longer in etcd cannot start.
var ErrRemoved = errors.New("the member has been permanently removed from the cluster")

// ErrNoServer is what a command gets that needs the machine's own server.
var ErrNoServer = errors.New("failed to get CA certs: connect to 127.0.0.1:6443: connection refused")

// cheapCurves keep the key exchange quick, as health checks make many.
var cheapCurves = []tls.CurveID{tls.X25519, tls.CurveP256}

// servers are the API server and the etcd of a running control plane.
type servers struct {
	since     time.Time
	listeners []net.Listener
	etcd      *grpc.Server
}

func (n *Node) isServing() bool { return n.servers != nil }

// startControlPlane also makes the call to the shared endpoint with which kubeadm finishes a new node.
func (n *Node) startControlPlane(ctx context.Context) error {
	c := n.cluster
	c.mu.Lock()
	err := n.serveLocked()
	config, isNew := n.current, n.uptime == nil
	c.mu.Unlock()
	if err != nil || !isNew || c.config.Endpoint == "" {
		return err
	}
	return c.reach(ctx, config, c.config.Endpoint)
}

func (n *Node) serveLocked() error {
	c := n.cluster
	switch {
	case n.member.etcdID != c.etcd.id:
		return errOtherEtcd
	case !c.etcd.has(n):
		return ErrRemoved
	}
	if !n.isServing() {
		n.servers = &servers{since: time.Now()}
		if err := errors.Join(n.serveAPILocked(n.servers), n.serveEtcd(n.servers)); err != nil {
			n.stopServersLocked()
			return err
		}
	}
	c.etcd.promote(n)
	c.wake()
	return nil
}

func (n *Node) serveAPILocked(s *servers) error {
	c := n.cluster
	certificate, err := c.serverCA.issueServer(c.serverNames(n.current))
	if err != nil {
		return err
	}
	listener, err := n.config.Host.Listen(APIPort)
	if err != nil {
		return err
	}
	c.issued[string(certificate.Certificate[0])] = n
	s.listeners = append(s.listeners, listener)
	server := &http.Server{
		Handler:   api{n, n.apiVersion},
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequestClientCert, CurvePreferences: cheapCurves},
		// TCP health checks hang up before the handshake.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() {
		// If nobody has stopped the server, its machine has gone down.
		_ = server.ServeTLS(listener, "", "")
		c.mu.Lock()
		defer c.mu.Unlock()
		if n.servers == s {
			n.stopServersLocked()
		}
	}()
	return nil
}

// serveEtcd lets in every client that etcd's CA has signed, and no other.
func (n *Node) serveEtcd(s *servers) error {
	c, address := n.cluster, n.config.address()
	if c.config.SQLite {
		return nil
	}
	certificate, err := c.etcdCA.issueServer([]string{n.config.Name, "localhost", vnet.Loopback.String(), "::1", address.String()})
	if err != nil {
		return err
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{certificate}, CurvePreferences: cheapCurves,
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(),
	}
	config.ClientCAs.AddCert(c.etcdCA.certificate)
	s.etcd = newEtcdServer(n, grpc.Creds(credentials.NewTLS(config)))
	for _, at := range []netip.Addr{vnet.Loopback, address} {
		listener, err := n.config.Host.ListenAt(netip.AddrPortFrom(at, EtcdPort))
		if err != nil {
			return err
		}
		s.listeners = append(s.listeners, listener)
		go func() { _ = s.etcd.Serve(listener) }()
	}
	return nil
}

// stopServersLocked frees the ports at once. Ending the servers waits for their handlers, which need the mutex.
func (n *Node) stopServersLocked() {
	s := n.servers
	if s == nil {
		return
	}
	n.servers = nil
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	n.config.Host.Cut(APIPort)
	n.config.Host.Cut(EtcdPort)
	if s.etcd != nil {
		go s.etcd.Stop()
	}
	n.cluster.etcd.elect()
	n.cluster.wake()
}

// retire stops the etcd of a removed member, a little later as etcd does. The API server beside
// it stays up and useless, and the kubelets that were connected to it look for another.
func (n *Node) retire(s *servers) {
	defer close(n.member.removed)
	if s == nil {
		return
	}
	time.Sleep(n.cluster.world.pollInterval())
	s.etcd.GracefulStop()
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	if n.servers == s {
		n.config.Host.Cut(APIPort)
	}
}

// serverNames returns the names in a control plane's certificate.
func (c *Cluster) serverNames(node NodeConfig) []string {
	names := slices.Concat(node.SANs, []string{
		node.Name, node.address().String(), c.config.ServiceCIDR.Addr().Next().String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
	})
	if c.config.Distribution == K3s {
		names = append(names, "localhost", vnet.Loopback.String())
	}
	if host, _, err := net.SplitHostPort(c.config.Endpoint); err == nil {
		names = append(names, host)
	}
	return names
}
