package hetzner

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// membership is a server's or load balancer's address in a network. A nil one is in none.
type membership struct {
	network *network
	subnet  netip.Prefix
	ip      netip.Addr
	// attaching holds the address, which neither shows nor works until attach_to_network has succeeded.
	attaching bool
}

func (m *membership) attached() bool { return m != nil && !m.attaching }

func (m *membership) in(n *network) bool { return m != nil && m.network == n }

func (m *membership) attachment(ownerID int64) *Attachment {
	if m == nil {
		return nil
	}
	return &Attachment{
		NetworkID: m.network.id, Range: m.network.ipRange, Subnet: m.subnet, Gateway: m.network.gateway(), IP: m.ip,
		MAC: binary.BigEndian.AppendUint32(net.HardwareAddr{0x86, 0}, uint32(ownerID)),
	}
}

// joinRequest asks for a place in a network. IP and IPRange are optional.
type joinRequest struct {
	Network int64   `json:"network"`
	IP      *string `json:"ip"`
	IPRange *string `json:"ip_range"`
}

// join finds the address that is asked for, or else the lowest free one of the subnet. It reserves nothing.
func (p *project) join(request joinRequest, location schema.Location) (*membership, error) {
	n, err := byID[*network](p, request.Network)
	if err != nil {
		return nil, err
	}
	var wanted netip.Addr
	if request.IP != nil {
		if wanted, err = netip.ParseAddr(*request.IP); err != nil {
			return nil, invalid("ip", "is not an IP address")
		}
	}
	subnet, err := n.chooseSubnet(location.NetworkZone, request.IPRange, wanted)
	if err != nil {
		return nil, err
	}
	members := n.members()
	if len(members) >= maxNetworkMembers {
		return nil, limitExceeded("network_member")
	}
	used := map[netip.Addr]bool{n.gateway(): true, publicGateway: true}
	for _, member := range members {
		used[member.ip] = true
	}
	if wanted.IsValid() {
		if used[wanted] || !subnet.Contains(wanted.Prev()) || !subnet.Contains(wanted.Next()) {
			return nil, refuse("ip_not_available", "%s is not available", wanted)
		}
		return &membership{network: n, subnet: subnet, ip: wanted}, nil
	}
	ip, found := lowestFree(subnet, used)
	if !found {
		return nil, refuse("no_subnet_available", "subnet %s has no free address", subnet)
	}
	return &membership{network: n, subnet: subnet, ip: ip}, nil
}

// chooseSubnet returns the last of the subnets that fit.
func (n *network) chooseSubnet(zone string, ipRange *string, ip netip.Addr) (netip.Prefix, error) {
	fitting := keep(n.subnets, func(s subnet) bool {
		return s.zone == zone && (ipRange == nil || *ipRange == s.ipRange.String())
	})
	if len(fitting) == 0 {
		return netip.Prefix{}, refuse("no_subnet_available", "network %d has no such subnet in zone %s", n.id, zone)
	}
	if fitting = keep(fitting, func(s subnet) bool { return !ip.IsValid() || s.ipRange.Contains(ip) }); len(fitting) == 0 {
		return netip.Prefix{}, invalid("ip", "is not in the subnet")
	}
	return slices.MaxFunc(fitting, func(a, b subnet) int { return a.ipRange.Addr().Compare(b.ipRange.Addr()) }).ipRange, nil
}
