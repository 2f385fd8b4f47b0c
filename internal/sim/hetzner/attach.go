package hetzner

import (
	"context"
	"slices"
)

type attachServerRequest struct {
	joinRequest
	AliasIPs []string `json:"alias_ips"`
}

type detachRequest struct {
	Network int64 `json:"network"`
}

// member is a server or a load balancer, as attaching and detaching see it.
type member struct {
	resource
	private **membership
	// rewire returns what moves the hardware, without the mutex.
	rewire func(*membership) func(context.Context) error
}

func (m member) attach(joined *membership) (reply, error) {
	p := m.base().project
	joined.attaching, *m.private = true, joined
	return accepted(p.start(job{
		command: "attach_to_network", subject: m.resource, wait: p.api.waits.NetworkAttach, then: m.rewire(joined),
		succeeded: func() { joined.attaching = false }, failed: func() { *m.private = nil },
	}))
}

func (m member) detach(request detachRequest) (reply, error) {
	p := m.base().project
	n, err := byID[*network](p, request.Network)
	if err != nil {
		return reply{}, err
	}
	if !(*m.private).in(n) {
		return reply{}, refuse("not_found", "%s %d is not attached to network %d", m.kind(), m.base().id, n.id)
	}
	// No source says what becomes of such a target.
	for _, lb := range n.loadBalancers() {
		if slices.ContainsFunc(lb.targets, func(t target) bool {
			return t.usePrivateIP && t.server != nil && (m.resource == lb || m.resource == t.server)
		}) {
			return reply{}, notSimulated("detaching either end of a private load balancer target that is named by ID")
		}
	}
	return accepted(p.start(job{
		command: "detach_from_network", subject: m.resource, wait: p.api.waits.NetworkAttach, then: m.rewire(nil),
		succeeded: func() { *m.private = nil },
	}))
}

func (s *server) asMember() (member, error) {
	hardware, ok := s.project.api.config.Hardware.(Rewirer)
	if !ok {
		return member{}, notSimulated("changing a server's network on this hardware")
	}
	return member{s, &s.private, func(m *membership) func(context.Context) error {
		private := m.attachment(s.id)
		return s.onMachine(func(ctx context.Context, id int64) error { return hardware.SetPrivateNetwork(ctx, id, private) })
	}}, nil
}

func attachServer(c *call, s *server, request attachServerRequest) (reply, error) {
	m, err := s.asMember()
	switch {
	case err != nil:
		return reply{}, err
	case s.private != nil && s.private.network.id == request.Network:
		return reply{}, refuse("server_already_attached", "server %d is already attached to the network", s.id)
	case s.private != nil || len(request.AliasIPs) > 0:
		return reply{}, notSimulated("a server in several networks, or with alias IPs")
	}
	joined, err := c.join(request.joinRequest, s.location)
	if err != nil {
		return reply{}, err
	}
	return m.attach(joined)
}

func detachServer(_ *call, s *server, request detachRequest) (reply, error) {
	m, err := s.asMember()
	if err != nil {
		return reply{}, err
	}
	return m.detach(request)
}

// asMember rewires by starting the data path anew: connections are cut, and targets earn their health again.
func (lb *loadBalancer) asMember() member { return member{lb, &lb.private, lb.runner} }

func attachLoadBalancer(c *call, lb *loadBalancer, request joinRequest) (reply, error) {
	if lb.private != nil {
		return reply{}, refuse("load_balancer_already_attached", "load balancer %d is already attached to a network", lb.id)
	}
	joined, err := c.join(request, lb.location)
	if err != nil {
		return reply{}, err
	}
	return lb.asMember().attach(joined)
}

func detachLoadBalancer(_ *call, lb *loadBalancer, request detachRequest) (reply, error) {
	return lb.asMember().detach(request)
}
