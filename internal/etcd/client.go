// Package etcd reads and changes the membership of a cluster's etcd, through a tunnel.
package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"

	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/timing"
)

// localEndpoint is where every control plane's own member listens.
const localEndpoint = "127.0.0.1:2379"

// Access is the way to etcd through one control plane.
type Access struct {
	// Dial connects from that control plane.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// CA has signed the members' serving certificates.
	CA     string
	Client secret.Pair
	Timing timing.Timing
}

// Client is an administrator of one etcd cluster.
type Client struct {
	access Access

	mu          sync.Mutex
	connections map[string]*grpc.ClientConn
}

// New returns a client. It connects when first used.
func New(access Access) *Client {
	return &Client{access: access, connections: map[string]*grpc.ClientConn{}}
}

// Close drops the client's connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, connection := range c.connections {
		connection.Close()
	}
	clear(c.connections)
}

func (c *Client) connect(endpoint string) (*grpc.ClientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if connection, open := c.connections[endpoint]; open {
		// A connection that has failed would go on failing, without dialling, until gRPC's own back-off ends.
		if connection.GetState() != connectivity.TransientFailure {
			return connection, nil
		}
		connection.Close()
	}
	config, err := c.access.tls()
	if err != nil {
		return nil, err
	}
	connection, err := grpc.NewClient("passthrough:///"+endpoint,
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return c.access.Dial(ctx, "tcp", address) }))
	if err != nil {
		return nil, err
	}
	c.connections[endpoint] = connection
	return connection, nil
}

func (a Access) tls() (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(a.CA)) {
		return nil, errors.New("etcd's certificate authority is not a PEM certificate")
	}
	certificate, err := tls.X509KeyPair([]byte(a.Client.Public), []byte(a.Client.Private))
	if err != nil {
		return nil, fmt.Errorf("read the client certificate for etcd: %w", err)
	}
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}}, nil
}
