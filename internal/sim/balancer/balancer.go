package balancer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"sync"
)

// Config describes a load balancer.
type Config struct {
	// Addresses are the load balancer's own. Every service listens on each.
	Addresses []netip.Addr
	Services  []Service
	// Speed divides the health checks' times. It must be positive.
	Speed float64
}

// Service forwards one TCP port.
type Service struct {
	ListenPort      uint16
	DestinationPort uint16
	Check           Check
}

// Target is a server behind the load balancer. A new server that inherits an
// address is a new target, and has to earn its health.
type Target struct {
	ServerID int64
	Address  netip.Addr
}

// Balancer spreads connections over its healthy targets, round robin. It is safe for concurrent use.
type Balancer struct {
	host    Host
	config  Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	services []Service
	ports    map[uint16][]net.Listener
	targets  []Target
	backends []*backend
	turn     int
}

// backend is one target of one service.
type backend struct {
	target  Target
	service Service
	health  Health
	stop    context.CancelFunc
}

// Start listens for every service, as yet without targets. The Balancer owns
// the host from then on, and closes it even if Start fails.
func Start(host Host, config Config) (*Balancer, error) {
	b := &Balancer{host: host, config: config, ports: map[uint16][]net.Listener{}}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	if err := b.SetServices(config.Services); err != nil {
		return nil, errors.Join(fmt.Errorf("start load balancer: %w", err), b.Close())
	}
	return b, nil
}

// Close cuts all connections and closes the host.
func (b *Balancer) Close() error {
	b.mu.Lock()
	b.cancel()
	for port := range b.ports {
		b.closePortLocked(port)
	}
	b.mu.Unlock()
	b.running.Wait()
	return b.host.Close()
}

// SetServices replaces the services. Those that stay the same keep their targets' health.
func (b *Balancer) SetServices(services []Service) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.ctx.Err(); err != nil {
		return err
	}
	b.services = services
	b.updateBackendsLocked()
	for port := range b.ports {
		if !slices.ContainsFunc(services, func(s Service) bool { return s.ListenPort == port }) {
			b.closePortLocked(port)
		}
	}
	for _, service := range services {
		if err := b.openPortLocked(service.ListenPort); err != nil {
			return err
		}
	}
	return nil
}

// SetTargets replaces the targets without blocking. Those that stay keep their health.
func (b *Balancer) SetTargets(targets []Target) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() == nil {
		b.targets = targets
		b.updateBackendsLocked()
	}
}

func (b *Balancer) updateBackendsLocked() {
	b.backends = slices.DeleteFunc(b.backends, func(old *backend) bool {
		unchanged := func(s Service) bool { return reflect.DeepEqual(s, old.service) }
		removed := !slices.Contains(b.targets, old.target) || !slices.ContainsFunc(b.services, unchanged)
		if removed {
			old.stop()
		}
		return removed
	})
	for _, target := range b.targets {
		for _, service := range b.services {
			if b.findLocked(target, service.ListenPort) == nil {
				b.addLocked(target, service)
			}
		}
	}
}

// Health returns what the checks of the service on listenPort say about a target.
func (b *Balancer) Health(target Target, listenPort uint16) Health {
	b.mu.Lock()
	defer b.mu.Unlock()
	if found := b.findLocked(target, listenPort); found != nil {
		return found.health
	}
	return Unknown
}

func (b *Balancer) findLocked(target Target, listenPort uint16) *backend {
	for _, candidate := range b.backends {
		if candidate.target == target && candidate.service.ListenPort == listenPort {
			return candidate
		}
	}
	return nil
}

func (b *Balancer) addLocked(target Target, service Service) {
	ctx, stop := context.WithCancel(b.ctx)
	added := &backend{target: target, service: service, health: Unknown, stop: stop}
	b.backends = append(b.backends, added)
	b.running.Go(func() { b.watch(ctx, added) })
}
