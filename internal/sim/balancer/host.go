// Package balancer is the data path of a simulated Hetzner load balancer: it
// forwards TCP connections to the targets that pass their health checks.
package balancer

import (
	"context"
	"net"
	"net/netip"
)

// Host is a load balancer's place in a world's network. It must be safe for concurrent use.
type Host interface {
	// Listen accepts TCP connections on one of the load balancer's own addresses.
	Listen(address netip.AddrPort) (net.Listener, error)
	// Dial connects to a target: from the load balancer's private address if
	// the target's is private, and otherwise from its public one.
	Dial(ctx context.Context, target netip.AddrPort) (net.Conn, error)
	// Close gives up the addresses. Every listener has been closed by then.
	Close() error
}
