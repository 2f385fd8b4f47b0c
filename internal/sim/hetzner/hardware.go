package hetzner

import (
	"context"
	"net"
	"net/netip"

	"github.com/slipway/slipway/internal/sim/balancer"
)

// Hardware is what the API drives: simulated machines, or the lab's real ones.
//
// Calls for one machine never overlap, calls for different machines do, and
// any of them may call back into the API. An error fails the action that made
// the call. The API plays the waits of its own actions; the time from power to
// SSH is the hardware's. The context ends when the API closes, and whatever
// machines remain then are the hardware's to clean up.
type Hardware interface {
	// CreateMachine makes a machine that is off. It runs during the create_server wait.
	CreateMachine(ctx context.Context, machine Machine) error
	// PowerOn starts a boot of a machine that is off, and does not wait for it.
	// It runs after the power_on wait. The machine asks NextBoot what to boot.
	PowerOn(ctx context.Context, id int64) error
	// PowerOff cuts the power of a machine that is on, and keeps its disk.
	PowerOff(ctx context.Context, id int64) error
	// DestroyMachine removes a created machine, on or off. It runs at the start
	// of the delete_server wait; afterwards its addresses go to other machines.
	DestroyMachine(ctx context.Context, id int64) error
	// CreateLoadBalancer puts a load balancer's addresses on the network,
	// until the host is closed.
	CreateLoadBalancer(ctx context.Context, lb LoadBalancer) (balancer.Host, error)
}

// Rewirer is Hardware that can change a machine's private network. Without it the API refuses to.
type Rewirer interface {
	// SetPrivateNetwork plugs a created machine, on or off, into a network. Nil unplugs it.
	SetPrivateNetwork(ctx context.Context, id int64, private *Attachment) error
}

// Cloud is what hardware asks of the API. It is safe for concurrent use.
type Cloud interface {
	// NextBoot says what a machine boots now, and uses up an enabled rescue
	// system. Call it once for every boot, a reboot from inside the guest included.
	NextBoot(id int64) Boot
	// Admits reports whether the firewalls let the first packet of a flow
	// through: out of its source and into its destination, where those are
	// public addresses of servers. All other addresses are unfiltered.
	Admits(packet Packet) bool
}

// Machine is the hardware's view of a server.
type Machine struct {
	ID           int64
	Name         string
	Image        string // such as "debian-13"
	Architecture string // "x86" or "arm"
	ServerType   string
	Location     string
	UserData     string
	SSHKeys      []string     // authorized_keys lines
	PublicIPv4   netip.Addr   // zero when disabled
	PublicIPv6   netip.Prefix // a /64; zero when disabled
	Private      *Attachment  // nil without a network
}

// LoadBalancer is the hardware's view of a load balancer.
type LoadBalancer struct {
	ID         int64
	Name       string
	PublicIPv4 netip.Addr  // zero when the public interface is disabled
	Private    *Attachment // nil without a network
}

// Attachment is an interface on a private network. Addresses are unique only
// within one NetworkID: two networks may have the same range.
type Attachment struct {
	NetworkID int64
	Range     netip.Prefix // the whole network's
	Subnet    netip.Prefix
	Gateway   netip.Addr
	IP        netip.Addr
	MAC       net.HardwareAddr
}

// Boot is what a machine starts. The zero Boot is its disk.
type Boot struct {
	Rescue  bool
	SSHKeys []string // authorized_keys lines for the rescue system's root
}

// Packet is the first packet of a flow.
type Packet struct {
	Protocol    string // "tcp", "udp", "icmp", "esp" or "gre"
	Source      netip.Addr
	Destination netip.Addr
	Port        uint16 // the destination's; tcp and udp only
}

// noHardware leaves servers and load balancers as records only.
type noHardware struct{}

func (noHardware) CreateMachine(context.Context, Machine) error { return nil }
func (noHardware) PowerOn(context.Context, int64) error         { return nil }
func (noHardware) PowerOff(context.Context, int64) error        { return nil }
func (noHardware) DestroyMachine(context.Context, int64) error  { return nil }
func (noHardware) CreateLoadBalancer(context.Context, LoadBalancer) (balancer.Host, error) {
	return nil, nil
}
func (noHardware) SetPrivateNetwork(context.Context, int64, *Attachment) error { return nil }
