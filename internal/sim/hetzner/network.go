package hetzner

import (
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	maxNetworkMembers = 100
	maxSubnets        = 50
)

var (
	privateRanges = each([]string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}, netip.MustParsePrefix)
	// publicGateway is every server's default route, and so reserved in all networks.
	publicGateway = netip.MustParseAddr("172.31.1.1")
)

type network struct {
	record
	ipRange netip.Prefix
	subnets []subnet
}

type subnet struct {
	ipRange netip.Prefix
	zone    string
}

func (*network) kind() string { return "network" }

func (n *network) gateway() netip.Addr { return n.ipRange.Addr().Next() }

func (n *network) servers() []*server {
	return keep(held[*server](n.project), func(s *server) bool { return s.private.in(n) })
}

func (n *network) loadBalancers() []*loadBalancer {
	return keep(held[*loadBalancer](n.project), func(lb *loadBalancer) bool { return lb.private.in(n) })
}

func (n *network) members() []*membership {
	return append(
		each(n.servers(), func(s *server) *membership { return s.private }),
		each(n.loadBalancers(), func(lb *loadBalancer) *membership { return lb.private })...,
	)
}

func (n *network) wire() any {
	return schema.Network{
		ID: n.id, Name: n.name, Labels: n.labels, Created: n.created, IPRange: n.ipRange.String(),
		Protection: schema.NetworkProtection{Delete: n.protected}, Routes: []schema.NetworkRoute{},
		Servers: each(n.servers(), idOf), LoadBalancers: each(n.loadBalancers(), idOf),
		Subnets: each(n.subnets, func(s subnet) schema.NetworkSubnet {
			return schema.NetworkSubnet{Type: "cloud", IPRange: s.ipRange.String(), NetworkZone: s.zone, Gateway: n.gateway().String()}
		}),
	}
}

func createNetwork(c *call, request schema.NetworkCreateRequest) (reply, error) {
	if len(request.Routes) > 0 || request.ExposeRoutesToVSwitch {
		return reply{}, notSimulated("routes")
	}
	n := &network{ipRange: c.parseCIDR("ip_range", request.IPRange)}
	private := slices.ContainsFunc(privateRanges, func(outer netip.Prefix) bool { return within(n.ipRange, outer) })
	c.require(private && n.ipRange.Bits() <= 24, "ip_range", "must be a private IPv4 range (RFC 1918) of /24 or larger")
	for _, wanted := range request.Subnets {
		s, err := c.parseSubnet(n, schema.NetworkActionAddSubnetRequest{
			Type: wanted.Type, IPRange: wanted.IPRange, NetworkZone: wanted.NetworkZone, VSwitchID: wanted.VSwitchID,
		})
		if err != nil {
			return reply{}, err
		}
		n.subnets = append(n.subnets, s)
	}
	var err error
	if n.record, err = newRecord[*network](c, request.Name, request.Labels); err != nil {
		return reply{}, err
	}
	c.add(n)
	return created(envelope{"network": n.wire()})
}

func (c *call) parseSubnet(n *network, request schema.NetworkActionAddSubnetRequest) (subnet, error) {
	if request.Type == "server" || request.Type == "vswitch" || request.VSwitchID != 0 || request.IPRange == "" {
		return subnet{}, notSimulated("subnets other than of type cloud with an ip_range")
	}
	s := subnet{ipRange: c.parseCIDR("ip_range", request.IPRange), zone: request.NetworkZone}
	c.requireOneOf("type", request.Type, "cloud")
	c.locationIn(s.zone)
	c.require(within(s.ipRange, n.ipRange) && s.ipRange.Bits() <= 30, "ip_range", "must be /30 or larger, and inside the network")
	for _, other := range n.subnets {
		c.require(!other.ipRange.Overlaps(s.ipRange), "ip_range", "overlaps subnet %s", other.ipRange)
		c.require(other.zone == s.zone, "network_zone", "must be the same for all subnets")
	}
	if len(n.subnets) >= maxSubnets {
		return subnet{}, limitExceeded("subnet")
	}
	return s, c.invalid()
}

// locationIn returns a zone's first location, or notes the problem.
func (c *call) locationIn(zone string) schema.Location {
	location, found := first(locations, func(l schema.Location) bool { return l.NetworkZone == zone })
	c.require(found, "network_zone", "unknown network zone %q", zone)
	return location
}

func (c *call) parseCIDR(field, text string) netip.Prefix {
	prefix, err := netip.ParsePrefix(text)
	c.require(err == nil && prefix == prefix.Masked(), field, "%q is not a CIDR with empty host bits", text)
	return prefix
}

func within(inner, outer netip.Prefix) bool {
	return outer.Contains(inner.Addr()) && inner.Bits() >= outer.Bits()
}

func addSubnet(c *call, n *network, request schema.NetworkActionAddSubnetRequest) (reply, error) {
	s, err := c.parseSubnet(n, request)
	if err != nil {
		return reply{}, err
	}
	return accepted(c.start(job{command: "add_subnet", subject: n, wait: c.api.waits.OtherAction, succeeded: func() {
		n.subnets = append(n.subnets, s)
	}}))
}

func deleteSubnet(c *call, n *network, request schema.NetworkActionDeleteSubnetRequest) (reply, error) {
	s, found := first(n.subnets, func(s subnet) bool { return s.ipRange.String() == request.IPRange })
	if !found {
		return reply{}, refuse("not_found", "subnet %q not found", request.IPRange)
	}
	if slices.ContainsFunc(n.members(), func(m *membership) bool { return m.subnet == s.ipRange }) {
		return reply{}, refuse("service_error", "subnet %s has attached resources", s.ipRange)
	}
	return accepted(c.start(job{command: "delete_subnet", subject: n, wait: c.api.waits.OtherAction, succeeded: func() {
		n.subnets = without(n.subnets, s)
	}}))
}

// deleteNetwork detaches whatever is still attached. Machines keep the interface that they were made with.
func deleteNetwork(c *call, n *network, body noBody) (reply, error) {
	if err := checkUnprotected(n); err != nil {
		return reply{}, err
	}
	for _, s := range n.servers() {
		s.private = nil
	}
	for _, lb := range n.loadBalancers() {
		lb.private = nil
	}
	return discard(c, n, body)
}
