// Package vnet is the simulator's network. It lives in memory and never dials
// a real socket: the only way in from outside is its SOCKS5 proxy.
package vnet

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

// Loopback is the address at which every host reaches itself. It is also where
// the proxy's connections come from, as a firewall sees them.
var Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// resend is how soon a dropped attempt finds a firewall that has opened, which nothing announces.
const resend = 250 * time.Millisecond

// errDropped marks a packet that nobody answers.
var errDropped = errors.New("dropped")

// A Firewall reports whether a TCP connection may reach a public address.
// Private traffic never passes it. It is called with no lock held.
type Firewall func(source netip.Addr, destination netip.AddrPort) bool

// Addresses are where a host can be reached. Any of them may be zero.
type Addresses struct {
	// Public lies in 127.0.0.0/8 and is not Loopback.
	Public netip.Addr
	// Private is known only to hosts with the same NetworkID.
	Private   netip.Addr
	NetworkID int64
}

// An endpoint is an address within its scope. Network 0 is the internet.
type endpoint struct {
	networkID int64
	address   netip.Addr
}

func (a Addresses) endpoints() []endpoint {
	var endpoints []endpoint
	if a.Public.IsValid() {
		endpoints = append(endpoints, endpoint{address: a.Public})
	}
	if a.Private.IsValid() {
		endpoints = append(endpoints, endpoint{a.NetworkID, a.Private})
	}
	return endpoints
}

// A Network is the internet and every private network of one world.
type Network struct {
	firewall Firewall

	mu      sync.Mutex // also guards the fields of every Host
	hosts   map[endpoint]*Host
	changed chan struct{} // closed and replaced when an address starts to answer
}

// New returns an empty network. A nil firewall admits everything.
func New(firewall Firewall) *Network {
	if firewall == nil {
		firewall = func(netip.Addr, netip.AddrPort) bool { return true }
	}
	return &Network{firewall: firewall, hosts: map[endpoint]*Host{}, changed: make(chan struct{})}
}

// Dial connects from the internet to a public address. It fails like
// [Host.Dial].
func (n *Network) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return n.dial(ctx, nil, to)
}

// dial connects from a host, or from the internet if from is nil. A dropped
// attempt is sent again when the network changes and now and then, as TCP would repeat its SYN.
func (n *Network) dial(ctx context.Context, from *Host, to netip.AddrPort) (net.Conn, error) {
	for {
		n.mu.Lock()
		changed := n.changed
		n.mu.Unlock()

		conn, err := n.connect(from, to)
		if err == nil {
			return conn, nil
		}
		if errors.Is(err, errDropped) {
			select {
			case <-changed:
				continue
			case <-time.After(resend):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: err}
	}
}

func (n *Network) connect(from *Host, to netip.AddrPort) (net.Conn, error) {
	target, source, err := n.route(from, to)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !target.up {
		return nil, errDropped
	}
	listener := cmp.Or(target.listeners[to], target.listeners[anyAddress(to.Port())])
	if listener == nil {
		return nil, syscall.ECONNREFUSED
	}
	client, server := newConnPair(netip.AddrPortFrom(source, 0), to)
	select {
	case listener.backlog <- server:
	default:
		return nil, errDropped
	}
	target.trackLocked(server)
	if from != nil {
		from.trackLocked(client)
	}
	return client, nil
}

// route finds the host that a packet arrives at, and its source address there.
func (n *Network) route(from *Host, to netip.AddrPort) (*Host, netip.Addr, error) {
	n.mu.Lock()
	target, source, err := n.routeLocked(from, to.Addr())
	crossesInternet := err == nil && target != from && target.addresses.Public == to.Addr()
	n.mu.Unlock()
	if crossesInternet && !n.firewall(source, to) {
		return nil, source, errDropped
	}
	return target, source, err
}

func (n *Network) routeLocked(from *Host, to netip.Addr) (*Host, netip.Addr, error) {
	own := Addresses{Public: Loopback}
	if from != nil {
		if !from.up {
			return nil, netip.Addr{}, syscall.ENETDOWN
		}
		if to == Loopback {
			return from, Loopback, nil
		}
		own = from.addresses
	}
	destination, source := endpoint{address: to}, own.Public
	if !to.IsLoopback() {
		destination, source = endpoint{own.NetworkID, to}, own.Private
	}
	if !source.IsValid() {
		return nil, source, syscall.ENETUNREACH
	}
	target := n.hosts[destination]
	if target == nil || !target.up {
		return nil, source, errDropped
	}
	return target, source, nil
}

func (n *Network) announceLocked() {
	close(n.changed)
	n.changed = make(chan struct{})
}
