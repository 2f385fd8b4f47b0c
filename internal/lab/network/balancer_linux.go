package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/slipway/slipway/internal/sim/balancer"
	"github.com/slipway/slipway/internal/sim/hetzner"
)

// balancerHost is a load balancer whose sockets are this process's, on addresses of the routers.
type balancerHost struct{ public, private foothold }

// foothold is an address in a namespace. A load balancer without that interface has the zero foothold.
type foothold struct {
	address   netip.Addr
	namespace namespace
}

// AddLoadBalancer puts a load balancer's addresses on the network.
func (n *Network) AddLoadBalancer(lb hetzner.LoadBalancer) (balancer.Host, error) {
	h := balancerHost{public: foothold{lb.PublicIPv4, internet}}
	if lb.Private != nil {
		router, err := n.router(lb.Private.NetworkID)
		if err != nil {
			return nil, err
		}
		h.private = foothold{lb.Private.IP, router}
	}
	return h, h.changeAddresses("add")
}

func (h balancerHost) Close() error { return h.changeAddresses("delete") }

func (h balancerHost) changeAddresses(verb string) (err error) {
	for _, f := range []foothold{h.public, h.private} {
		if f.address.IsValid() {
			err = errors.Join(err, f.namespace.ip("address %s %s/32 dev lo", verb, f.address))
		}
	}
	return err
}

func (h balancerHost) facing(address netip.Addr) (foothold, error) {
	f := h.public
	if address.IsPrivate() {
		f = h.private
	}
	if !f.address.IsValid() {
		return f, fmt.Errorf("the load balancer has no interface for %s", address)
	}
	return f, nil
}

func (h balancerHost) Listen(address netip.AddrPort) (listener net.Listener, err error) {
	f, err := h.facing(address.Addr())
	if err != nil {
		return nil, err
	}
	err = f.namespace.do(func() (err error) {
		listener, err = net.Listen("tcp4", address.String())
		return err
	})
	return listener, err
}

func (h balancerHost) Dial(ctx context.Context, target netip.AddrPort) (conn net.Conn, err error) {
	f, err := h.facing(target.Addr())
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(f.address, 0))}
	err = f.namespace.do(func() (err error) {
		conn, err = dialer.DialContext(ctx, "tcp4", target.String())
		return err
	})
	return conn, err
}
