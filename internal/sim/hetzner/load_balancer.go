package hetzner

import (
	"context"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/internal/sim/balancer"
)

type loadBalancer struct {
	record
	lbType   schema.LoadBalancerType
	location schema.Location
	ipv4     netip.Addr
	ipv6     netip.Prefix // shown, but nothing listens there
	public   bool
	private  *membership
	services []service
	targets  []target
	// built is set once create_load_balancer has succeeded. Only then are targets checked.
	built bool
	// dataPath is nil while no hardware runs the load balancer.
	dataPath atomic.Pointer[balancer.Balancer]
}

type target struct {
	serverSet
	usePrivateIP bool
}

func (*loadBalancer) kind() string { return "load_balancer" }

// runner returns what starts the data path, or starts it anew, without the mutex.
func (lb *loadBalancer) runner(private *membership) func(context.Context) error {
	world := lb.project.api.config
	view := LoadBalancer{ID: lb.id, Name: lb.name, Private: private.attachment(lb.id)}
	config := balancer.Config{Speed: world.Speed, Services: each(lb.services, service.dataPath)}
	if lb.public {
		view.PublicIPv4 = lb.ipv4
		config.Addresses = append(config.Addresses, lb.ipv4)
	}
	if private != nil {
		config.Addresses = append(config.Addresses, private.ip)
	}
	return func(ctx context.Context) error {
		if err := lb.stop(ctx); err != nil {
			return err
		}
		host, err := world.Hardware.CreateLoadBalancer(ctx, view)
		if err != nil || host == nil {
			return err
		}
		running, err := balancer.Start(host, config)
		lb.dataPath.Store(running)
		return err
	}
}

// stop ends the data path. Call it without the mutex, which connections in flight may need.
func (lb *loadBalancer) stop(context.Context) error {
	if running := lb.dataPath.Swap(nil); running != nil {
		return running.Close()
	}
	return nil
}

// reach returns the address at which the load balancer finds a server, if it can.
func (lb *loadBalancer) reach(s *server, usePrivateIP bool) (balancer.Target, bool) {
	switch {
	case usePrivateIP && lb.private.attached() && s.private.attached() && s.private.in(lb.private.network):
		return balancer.Target{ServerID: s.id, Address: s.private.ip}, true
	case !usePrivateIP && s.ipv4 != nil:
		return balancer.Target{ServerID: s.id, Address: s.ipv4.prefix.Addr()}, true
	}
	return balancer.Target{}, false
}

// resolve returns the servers behind each target, as far as the type has room for them.
func (lb *loadBalancer) resolve() [][]balancer.Target {
	room := lb.lbType.MaxTargets
	return each(lb.targets, func(t target) (found []balancer.Target) {
		for _, s := range listed[*server](lb.project) {
			if reached, ok := lb.reach(s, t.usePrivateIP); ok && s.built && t.contains(s) && room > 0 {
				found = append(found, reached)
				room--
			}
		}
		return found
	})
}

// updateTargets lets the load balancers follow a change in the project.
func (p *project) updateTargets() {
	for _, lb := range held[*loadBalancer](p) {
		if running := lb.dataPath.Load(); running != nil && lb.built {
			running.SetTargets(slices.Concat(lb.resolve()...))
		}
	}
}

func deleteLoadBalancer(c *call, lb *loadBalancer, _ noBody) (reply, error) {
	if err := checkUnprotected(lb); err != nil {
		return reply{}, err
	}
	lb.deleting = true
	return accepted(c.start(job{
		command: "delete_load_balancer", subject: lb, wait: c.api.waits.OtherAction, during: lb.stop,
		succeeded: func() { c.remove(lb) }, failed: func() { lb.deleting = false },
	}))
}

// loadBalancerWire corrects schema.LoadBalancer, which cannot leave out what does not apply.
type loadBalancerWire struct {
	schema.LoadBalancer
	PublicNet struct {
		Enabled bool        `json:"enabled"`
		IPv4    addressWire `json:"ipv4"`
		IPv6    addressWire `json:"ipv6"`
	} `json:"public_net"`
	Services []service    `json:"services"`
	Targets  []targetWire `json:"targets"`
}

type addressWire struct {
	IP     netip.Addr `json:"ip"`
	DNSPtr *string    `json:"dns_ptr"`
}

type targetWire struct {
	serverSetWire
	UsePrivateIP bool         `json:"use_private_ip"`
	Health       []healthWire `json:"health_status,omitzero"`
	Targets      []targetWire `json:"targets,omitzero"`
}

type healthWire struct {
	ListenPort uint16          `json:"listen_port"`
	Status     balancer.Health `json:"status"`
}

func (lb *loadBalancer) wire() any {
	wire := loadBalancerWire{
		Services: lb.services, Targets: []targetWire{},
		ID: lb.id, Name: lb.name, Labels: lb.labels, Created: lb.created, Location: lb.location, LoadBalancerType: lb.lbType,
		Protection: schema.LoadBalancerProtection{Delete: lb.protected}, Algorithm: schema.LoadBalancerAlgorithm{Type: "round_robin"},
		IncludedTraffic: includedTraffic, PrivateNet: []schema.LoadBalancerPrivateNet{},
	}
	wire.PublicNet.Enabled = lb.public
	wire.PublicNet.IPv4.IP, wire.PublicNet.IPv6.IP = lb.ipv4, lb.ipv6.Addr().Next()
	// As for a server, the private address shows only once the create action has ended.
	if lb.private.attached() && lb.built {
		wire.PrivateNet = append(wire.PrivateNet, schema.LoadBalancerPrivateNet{Network: lb.private.network.id, IP: lb.private.ip.String()})
	}
	for i, servers := range lb.resolve() {
		t := lb.targets[i]
		resolved := each(servers, func(s balancer.Target) targetWire { return lb.serverTargetWire(s, t.usePrivateIP) })
		if t.server == nil {
			resolved = []targetWire{{serverSetWire: t.wire(), UsePrivateIP: t.usePrivateIP, Targets: resolved}}
		}
		wire.Targets = append(wire.Targets, resolved...)
	}
	return wire
}

func (lb *loadBalancer) serverTargetWire(t balancer.Target, usePrivateIP bool) targetWire {
	return targetWire{
		Type: "server", Server: &serverWireID{ID: t.ServerID, IP: t.Address.String()},
		UsePrivateIP: usePrivateIP,
		Health: each(lb.services, func(s service) healthWire {
			health := healthWire{ListenPort: s.ListenPort, Status: balancer.Unknown}
			if running := lb.dataPath.Load(); running != nil {
				health.Status = running.Health(t, s.ListenPort)
			}
			return health
		}),
	}
}
