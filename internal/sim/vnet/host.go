package vnet

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
)

// backlog is how many connections may wait for Accept.
const backlog = 512

// A Host is a server or load balancer on the network. While it is down it drops
// every packet; while it is up it refuses ports that nothing listens on.
type Host struct {
	network *Network

	addresses Addresses
	up        bool
	listeners map[netip.AddrPort]*listener
	conns     []*conn
}

// NewHost adds a host, which is down until Up.
func (n *Network) NewHost(addresses Addresses) *Host {
	h := &Host{network: n, listeners: map[netip.AddrPort]*listener{}}
	h.SetAddresses(addresses)
	return h
}

// Addresses returns where the host can be reached.
func (h *Host) Addresses() Addresses {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	return h.addresses
}

// SetAddresses moves the host, taking the addresses from whoever had them.
// Connections on an address that it loses are reset.
func (h *Host) SetAddresses(addresses Addresses) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, old := range h.addresses.endpoints() {
		if n.hosts[old] == h {
			delete(n.hosts, old)
		}
		if !slices.Contains(addresses.endpoints(), old) {
			h.cutLocked(func(c *conn) bool { return c.local.Addr() == old.address })
		}
	}
	h.addresses = addresses
	for _, e := range addresses.endpoints() {
		n.hosts[e] = h
	}
	n.announceLocked()
}

// Up makes the host answer.
func (h *Host) Up() {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	h.up = true
	h.network.announceLocked()
}

// Down closes the host's listeners, resets its connections and silences it.
func (h *Host) Down() {
	h.network.mu.Lock()
	h.up = false
	listeners := slices.Collect(maps.Values(h.listeners))
	h.network.mu.Unlock()
	for _, l := range listeners {
		l.shut()
	}
	h.cut(func(*conn) bool { return true })
}

// Remove takes the host down and frees its addresses.
func (h *Host) Remove() {
	h.Down()
	h.SetAddresses(Addresses{})
}

// Cut resets the connections that came in on a port. Its listener stays.
func (h *Host) Cut(port uint16) {
	h.cut(func(c *conn) bool { return c.local.Port() == port })
}

func (h *Host) cut(matches func(*conn) bool) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	h.cutLocked(matches)
}

func (h *Host) cutLocked(matches func(*conn) bool) {
	for _, c := range h.conns {
		if matches(c) {
			c.reset()
		}
	}
}

func (h *Host) trackLocked(c *conn) {
	h.conns = append(slices.DeleteFunc(h.conns, (*conn).isClosed), c)
}

// Dial connects to the host's own loopback, a public address or an address in
// its private network. A closed port fails at once with ECONNREFUSED. An
// unknown address, a host that is down and a firewall all drop the attempt, so
// that it lasts until ctx ends or the host answers.
func (h *Host) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return h.network.dial(ctx, h, to)
}

// Reaches reports whether packets from the host arrive at an address, whether
// or not anything listens there.
func (h *Host) Reaches(to netip.AddrPort) bool {
	_, _, err := h.network.route(h, to)
	return err == nil
}

// Listen accepts connections to a port on all the host's addresses.
func (h *Host) Listen(port uint16) (net.Listener, error) {
	return h.ListenAt(anyAddress(port))
}

func anyAddress(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.IPv4Unspecified(), port)
}

// ListenAt accepts connections to one of the host's addresses.
func (h *Host) ListenAt(address netip.AddrPort) (net.Listener, error) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	l := &listener{host: h, address: address, backlog: make(chan *conn, backlog), closed: make(chan struct{})}
	switch {
	case !h.up:
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: l.Addr(), Err: syscall.ENETDOWN}
	case h.listeners[address] != nil:
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: l.Addr(), Err: syscall.EADDRINUSE}
	}
	h.listeners[address] = l
	return l, nil
}

type listener struct {
	host    *Host
	address netip.AddrPort
	backlog chan *conn
	closed  chan struct{}
	once    sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.backlog:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Addr() net.Addr {
	return net.TCPAddrFromAddrPort(l.address)
}

func (l *listener) Close() error {
	l.shut()
	return nil
}

// shut frees the port and resets the connections that were never accepted.
func (l *listener) shut() {
	l.once.Do(func() {
		l.host.network.mu.Lock()
		defer l.host.network.mu.Unlock()
		delete(l.host.listeners, l.address)
		close(l.closed)
		for {
			select {
			case c := <-l.backlog:
				c.reset()
			default:
				return
			}
		}
	})
}
