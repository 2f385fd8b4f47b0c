package hetzner

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	maxRules          = 50
	maxPeersPerRule   = 100
	maxEffectiveRules = 500 // one for each peer of each rule
)

type rule struct {
	schema.FirewallRuleRequest
	// peers are the sources of an "in" rule, or the destinations of an "out" rule.
	peers     []netip.Prefix
	low, high uint16
}

// Admits implements Cloud.
func (a *API) Admits(packet Packet) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	source, destination := packet.Source.Unmap(), packet.Destination.Unmap()
	for _, s := range everywhere[*server](a) {
		if s.owns(source) && !s.admits("out", destination, packet) || s.owns(destination) && !s.admits("in", source, packet) {
			return false
		}
	}
	return true
}

// admits applies a server's firewalls. They drop what no rule lets in, but filter the way out only if a rule is about it.
func (s *server) admits(direction string, peer netip.Addr, packet Packet) bool {
	firewalls := s.firewalls()
	var rules []rule
	for _, f := range firewalls {
		rules = append(rules, keep(f.rules, func(r rule) bool { return r.Direction == direction })...)
	}
	if len(firewalls) == 0 || direction == "out" && len(rules) == 0 {
		return true
	}
	return slices.ContainsFunc(rules, func(r rule) bool { return r.allows(peer, packet) })
}

func (r rule) allows(peer netip.Addr, packet Packet) bool {
	return r.Protocol == packet.Protocol &&
		(r.Port == nil || r.low <= packet.Port && packet.Port <= r.high) &&
		slices.ContainsFunc(r.peers, func(prefix netip.Prefix) bool { return prefix.Contains(peer) })
}

func (r rule) wire() schema.FirewallRule {
	wire := schema.FirewallRule{
		Direction: r.Direction, Protocol: r.Protocol, Port: r.Port, Description: r.Description,
		SourceIPs: each(r.peers, netip.Prefix.String), DestinationIPs: []string{},
	}
	if r.Direction == "out" {
		wire.SourceIPs, wire.DestinationIPs = wire.DestinationIPs, wire.SourceIPs
	}
	return wire
}

func (c *call) parseRules(requests []schema.FirewallRuleRequest) []rule {
	rules, effective := each(requests, c.parseRule), 0
	for _, r := range rules {
		effective += len(r.peers)
	}
	c.require(len(rules) <= maxRules, "rules", "must be at most %d", maxRules)
	c.require(effective <= maxEffectiveRules, "rules", "must come to at most %d effective rules", maxEffectiveRules)
	return rules
}

func (c *call) parseRule(request schema.FirewallRuleRequest) rule {
	c.requireOneOf("direction", request.Direction, "in", "out")
	c.requireOneOf("protocol", request.Protocol, "tcp", "udp", "icmp", "esp", "gre")
	c.require(utf8.RuneCountInString(valueOr(request.Description, "")) <= 255, "description", "must be at most 255 characters")
	field, peers, unused := "source_ips", request.SourceIPs, request.DestinationIPs
	if request.Direction == "out" {
		field, peers, unused = "destination_ips", unused, peers
	}
	c.require(len(peers) > 0 && len(peers) <= maxPeersPerRule, field, "must hold 1 to %d CIDRs", maxPeersPerRule)
	c.require(len(unused) == 0, field, "is the only list of addresses for direction %s", request.Direction)
	r := rule{FirewallRuleRequest: request, peers: each(peers, func(text string) netip.Prefix { return c.parseCIDR(field, text) })}
	if request.Protocol == "tcp" || request.Protocol == "udp" {
		r.low, r.high = c.parsePorts(valueOr(request.Port, ""))
	} else {
		c.require(request.Port == nil, "port", "is for tcp and udp only")
	}
	return r
}

func (c *call) parsePorts(text string) (low, high uint16) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	start, errStart := strconv.ParseUint(from, 10, 16)
	end, errEnd := strconv.ParseUint(to, 10, 16)
	c.require(errStart == nil && errEnd == nil && 0 < start && start <= end, "port", "%q is not a port or a range of ports", text)
	return uint16(start), uint16(end)
}
