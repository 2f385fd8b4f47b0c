package network

import (
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/slipway/slipway/internal/sim/hetzner"
)

// PublicRange is reserved for documentation, so it is nobody's.
var PublicRange = netip.MustParsePrefix("203.0.113.0/24")

var publicGateway = netip.MustParseAddr("172.31.1.1")

// publicPort starts the names of the internet's ends of servers' cables.
const publicPort = "public"

// Network is all the lab's wiring. It is safe for concurrent use.
type Network struct {
	address netip.Addr
	// cables numbers them, as the kernel frees an old one's name only some time after its host has stopped.
	cables atomic.Int64

	mu      sync.Mutex
	routers map[int64]namespace
}

// New makes the lab's empty namespace the internet, in which the calling process has an address.
func New(address netip.Addr) (*Network, error) {
	if err := internet.becomeRouter(); err != nil {
		return nil, err
	}
	return &Network{address: address, routers: map[int64]namespace{}}, internet.ip("address add %s dev lo", address)
}

// cable joins a host to a router.
type cable struct {
	router           namespace
	port, device     string
	mtu              int
	address, gateway netip.Addr
	reaches          netip.Prefix
}

// Connect gives the network namespace of a process a machine's interfaces, set up as DHCP would.
func (n *Network) Connect(pid int, machine hetzner.Machine) error {
	if err := namespaceOf(pid).ip("link set lo up"); err != nil {
		return err
	}
	if machine.PublicIPv4.IsValid() {
		if err := n.plug(pid, cable{
			router: internet, port: publicPort, device: "eth0", mtu: 1500,
			address: machine.PublicIPv4, gateway: publicGateway, reaches: netip.PrefixFrom(netip.IPv4Unspecified(), 0),
		}); err != nil {
			return err
		}
	}
	private := machine.Private
	if private == nil {
		return nil
	}
	router, err := n.router(private.NetworkID)
	if err != nil {
		return err
	}
	return n.plug(pid, cable{
		router: router, port: "private", device: "enp7s0", mtu: 1450,
		address: private.IP, gateway: private.Gateway, reaches: private.Range,
	})
}

func (n *Network) plug(pid int, c cable) error {
	source := c.gateway
	if c.router == internet {
		source = n.address
	}
	err := c.router.ip(`link add %[1]s mtu %[2]d type veth peer name %[3]s mtu %[2]d netns %[4]d
		address add %[5]s dev %[1]s
		link set %[1]s up
		route replace %[6]s dev %[1]s src %[7]s`,
		fmt.Sprint(c.port, n.cables.Add(1)), c.mtu, c.device, pid, c.gateway, c.address, source)
	if err != nil {
		return err
	}
	return namespaceOf(pid).ip(`address add %[2]s dev %[1]s
		link set %[1]s up
		route add %[3]s dev %[1]s
		route add %[4]s via %[3]s`, c.device, c.address, c.gateway, c.reaches)
}

// router returns a private network's namespace, which is made on first use and lasts as long as the lab.
func (n *Network) router(id int64) (namespace, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if router, ok := n.routers[id]; ok {
		return router, nil
	}
	if err := internet.ip("netns add network-%d", id); err != nil {
		return "", err
	}
	n.routers[id] = namespace(fmt.Sprintf("/run/netns/network-%d", id))
	return n.routers[id], n.routers[id].becomeRouter()
}
