package sim

import (
	"context"
	"net"
	"net/netip"

	"github.com/slipway/slipway/internal/sim/balancer"
	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/machine"
	"github.com/slipway/slipway/internal/sim/vnet"
)

// hardware is what the API drives: machines, and hosts for its load balancers.
type hardware struct {
	*machine.Fleet
	network *vnet.Network
}

func (h *hardware) CreateLoadBalancer(_ context.Context, lb hetzner.LoadBalancer) (balancer.Host, error) {
	addresses := vnet.Addresses{Public: lb.PublicIPv4}
	if lb.Private != nil {
		addresses.Private, addresses.NetworkID = lb.Private.IP, lb.Private.NetworkID
	}
	host := h.network.NewHost(addresses)
	host.Up()
	return balancerHost{host}, nil
}

type balancerHost struct {
	*vnet.Host
}

func (h balancerHost) Listen(address netip.AddrPort) (net.Listener, error) {
	return h.ListenAt(address)
}

func (h balancerHost) Close() error {
	h.Remove()
	return nil
}
