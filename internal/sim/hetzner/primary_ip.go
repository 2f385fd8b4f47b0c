package hetzner

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// primaryIP is a public address that came with a server, and goes with it.
type primaryIP struct {
	record
	prefix netip.Prefix // a /32 or a /64
	server *server
}

func (*primaryIP) kind() string { return "primary_ip" }

func (ip *primaryIP) text() string {
	if ip.prefix.IsSingleIP() {
		return ip.prefix.Addr().String()
	}
	return ip.prefix.String()
}

func (ip *primaryIP) wire() any {
	family := "ipv6"
	if ip.prefix.Addr().Is4() {
		family = "ipv4"
	}
	return schema.PrimaryIP{
		ID: ip.id, Name: ip.name, Labels: ip.labels, Created: ip.created, IP: ip.text(), Type: family,
		Location: ip.server.location, AssigneeType: "server", AssigneeID: &ip.server.id, AutoDelete: true,
		DNSPtr: []schema.PrimaryIPDNSPTR{},
	}
}

func (p *project) addPrimaryIP(ip *primaryIP) {
	p.add(ip)
	ip.name, ip.labels = fmt.Sprintf("primary_ip-%d", ip.id), map[string]string{}
}

func deletePrimaryIP(_ *call, ip *primaryIP, _ noBody) (reply, error) {
	return reply{}, refuse("must_be_unassigned", "primary IP %d is assigned to server %d", ip.id, ip.server.id)
}

func (a *API) publicAddressesLocked() map[netip.Addr]bool {
	used := map[netip.Addr]bool{}
	for _, ip := range everywhere[*primaryIP](a) {
		used[ip.prefix.Addr()] = true
	}
	for _, lb := range everywhere[*loadBalancer](a) {
		used[lb.ipv4], used[lb.ipv6.Addr()] = true, true
	}
	return used
}

func (a *API) freeIPv4Locked() (netip.Prefix, error) {
	used := a.publicAddressesLocked()
	used[a.config.PublicIPv4.Addr().Next()] = true
	address, found := lowestFree(a.config.PublicIPv4, used)
	if !found {
		return netip.Prefix{}, refuse("resource_unavailable", "no address is left in %s", a.config.PublicIPv4)
	}
	return netip.PrefixFrom(address, 32), nil
}

func (a *API) freeIPv6Locked() (netip.Prefix, error) {
	used := a.publicAddressesLocked()
	for address := a.config.PublicIPv6.Addr(); a.config.PublicIPv6.Contains(address); {
		if !used[address] {
			return netip.PrefixFrom(address, 64), nil
		}
		bytes := address.As16()
		binary.BigEndian.PutUint64(bytes[:8], binary.BigEndian.Uint64(bytes[:8])+1)
		address = netip.AddrFrom16(bytes)
	}
	return netip.Prefix{}, refuse("resource_unavailable", "no /64 is left in %s", a.config.PublicIPv6)
}

// lowestFree never returns the network or the broadcast address.
func lowestFree(prefix netip.Prefix, used map[netip.Addr]bool) (netip.Addr, bool) {
	for address := prefix.Addr().Next(); prefix.Contains(address.Next()); address = address.Next() {
		if !used[address] {
			return address, true
		}
	}
	return netip.Addr{}, false
}
