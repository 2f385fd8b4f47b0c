package balancer

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
)

// openPortLocked listens on every address that does not have the port open yet.
func (b *Balancer) openPortLocked(port uint16) error {
	for _, address := range b.config.Addresses[len(b.ports[port]):] {
		listener, err := b.host.Listen(netip.AddrPortFrom(address, port))
		if err != nil {
			return err
		}
		b.ports[port] = append(b.ports[port], listener)
		b.running.Go(func() { b.accept(listener, port) })
	}
	return nil
}

func (b *Balancer) closePortLocked(port uint16) {
	for _, listener := range b.ports[port] {
		_ = listener.Close()
	}
	delete(b.ports, port)
}

func (b *Balancer) accept(listener net.Listener, port uint16) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		b.running.Go(func() { b.forward(client, port) })
	}
}

// forward hangs up on the client when no target is healthy, or the chosen one does not answer.
func (b *Balancer) forward(client net.Conn, port uint16) {
	defer func() { _ = client.Close() }()
	target, ok := b.pick(port)
	if !ok {
		return
	}
	server, err := b.host.Dial(b.ctx, target)
	if err != nil {
		return
	}
	cut := func() { _, _ = client.Close(), server.Close() }
	defer cut()
	defer context.AfterFunc(b.ctx, cut)()

	var upstream sync.WaitGroup
	upstream.Go(func() { relay(server, client) })
	relay(client, server)
	upstream.Wait()
}

func (b *Balancer) pick(port uint16) (netip.AddrPort, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var healthy []netip.AddrPort
	for _, candidate := range b.backends {
		if candidate.service.ListenPort == port && candidate.health == Healthy {
			healthy = append(healthy, netip.AddrPortFrom(candidate.target.Address, candidate.service.DestinationPort))
		}
	}
	if len(healthy) == 0 {
		return netip.AddrPort{}, false
	}
	b.turn++
	return healthy[b.turn%len(healthy)], true
}

// relay copies one direction, and passes a clean end on as a half-close where the connection has one.
func relay(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite()
		return
	}
	_ = to.Close()
}
