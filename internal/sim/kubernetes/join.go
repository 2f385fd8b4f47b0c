package kubernetes

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// Join finds a cluster over the node's own network and is admitted to it. A
// control plane is etcd's learner from now until it starts or leaves, and no
// other can join meanwhile. A dropped connection lasts until ctx ends.
func (cs *Clusters) Join(ctx context.Context, join JoinConfig, node NodeConfig) (*Node, error) {
	cluster, err := cs.discover(ctx, node, join.Server)
	if err != nil {
		return nil, err
	}
	if err := cluster.checkToken(join); err != nil {
		return nil, err
	}
	// What kubeadm discovers is a kubeconfig that names the shared endpoint.
	if endpoint := cluster.config.Endpoint; endpoint != "" && endpoint != join.Server {
		if err := cluster.reach(ctx, node, endpoint); err != nil {
			return nil, err
		}
	}
	if join.ControlPlane {
		if err := cluster.checkShared(join.Shared); err != nil {
			return nil, err
		}
		if err := cluster.checkPeers(node); err != nil {
			return nil, err
		}
	}
	node.Server = cmp.Or(cluster.config.Endpoint, join.Server)
	return cluster.admit(node, join.ControlPlane)
}

// discover returns the cluster whose API answers the node at host:port.
func (cs *Clusters) discover(ctx context.Context, node NodeConfig, server string) (*Cluster, error) {
	link, answering, err := cs.dialAPI(ctx, node, server)
	if err != nil {
		return nil, err
	}
	_ = link.Close()
	return answering.cluster, nil
}

// dialAPI returns a verified connection to host:port, and the control plane at its other end.
func (cs *Clusters) dialAPI(ctx context.Context, node NodeConfig, server string) (link net.Conn, answering *Node, err error) {
	name, address, err := resolve(node, server)
	if err != nil {
		return nil, nil, err
	}
	link, certificate, err := shakeHands(ctx, node, address)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: connect to %s: %w", ErrUnavailable, server, err)
	}
	err = fmt.Errorf("%s is not a Kubernetes API", server)
	for _, cluster := range cs.All() {
		if answering = cluster.serverWith(certificate); answering != nil {
			err = cluster.serverCA.verify(certificate, x509.ExtKeyUsageServerAuth, name)
			break
		}
	}
	if err != nil {
		_ = link.Close()
		return nil, nil, err
	}
	return link, answering, nil
}

// reach checks that host:port leads the node to this cluster.
func (c *Cluster) reach(ctx context.Context, node NodeConfig, server string) error {
	found, err := c.world.discover(ctx, node, server)
	if err == nil && found != c {
		return fmt.Errorf("%s is the API of another cluster", server)
	}
	return err
}

func resolve(node NodeConfig, server string) (name string, to netip.AddrPort, err error) {
	name, portText, err := net.SplitHostPort(server)
	if err != nil {
		return "", to, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", to, fmt.Errorf("address %s: invalid port", server)
	}
	address, err := netip.ParseAddr(name)
	if err != nil {
		address, err = node.Resolve(name)
	}
	return name, netip.AddrPortFrom(address, uint16(port)), err
}

// shakeHands returns the connection beneath TLS, on which nothing more is said.
func shakeHands(ctx context.Context, node NodeConfig, address netip.AddrPort) (net.Conn, *x509.Certificate, error) {
	conn, err := node.Host.Dial(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	// The first contact cannot be verified: it is how a node learns the CA.
	client := tls.Client(conn, &tls.Config{InsecureSkipVerify: true, CurvePreferences: cheapCurves})
	if err := client.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return conn, client.ConnectionState().PeerCertificates[0], nil
}

func (c *Cluster) checkShared(joiner map[string]string) error {
	names := slices.AppendSeq(slices.Collect(maps.Keys(joiner)), maps.Keys(c.config.Shared))
	slices.Sort(names)
	for _, name := range names {
		if joiner[name] != c.config.Shared[name] {
			return fmt.Errorf("critical configuration value mismatch between servers: %s", name)
		}
	}
	return nil
}
