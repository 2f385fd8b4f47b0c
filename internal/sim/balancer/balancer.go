package balancer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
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
	b := &Balancer{host: host, config: config}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	for _, service := range config.Services {
		for _, address := range config.Addresses {
			listener, err := host.Listen(netip.AddrPortFrom(address, service.ListenPort))
			if err != nil {
				return nil, errors.Join(fmt.Errorf("start load balancer: %w", err), b.Close())
			}
			b.running.Go(func() { b.accept(listener, service) })
			b.running.Go(func() {
				<-b.ctx.Done()
				_ = listener.Close()
			})
		}
	}
	return b, nil
}

// Close cuts all connections and closes the host.
func (b *Balancer) Close() error {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.running.Wait()
	return b.host.Close()
}

// SetTargets replaces the targets without blocking. Those that stay keep their health.
func (b *Balancer) SetTargets(targets []Target) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return
	}
	b.backends = slices.DeleteFunc(b.backends, func(old *backend) bool {
		removed := !slices.Contains(targets, old.target)
		if removed {
			old.stop()
		}
		return removed
	})
	for _, target := range targets {
		for _, service := range b.config.Services {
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

func (b *Balancer) accept(listener net.Listener, service Service) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		b.running.Go(func() { b.forward(client, service) })
	}
}

// forward hangs up on the client when no target is healthy, or the chosen one does not answer.
func (b *Balancer) forward(client net.Conn, service Service) {
	defer func() { _ = client.Close() }()
	target, ok := b.pick(service)
	if !ok {
		return
	}
	server, err := b.host.Dial(b.ctx, netip.AddrPortFrom(target.Address, service.DestinationPort))
	if err != nil {
		return
	}
	cut := func() { _, _ = client.Close(), server.Close() }
	defer cut()
	defer context.AfterFunc(b.ctx, cut)()

	var upstream sync.WaitGroup
	upstream.Go(func() { relay(server, client) })
	relay(client, server)
	upstream.Wait()
}

func (b *Balancer) pick(service Service) (Target, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var healthy []Target
	for _, candidate := range b.backends {
		if candidate.service.ListenPort == service.ListenPort && candidate.health == Healthy {
			healthy = append(healthy, candidate.target)
		}
	}
	if len(healthy) == 0 {
		return Target{}, false
	}
	b.turn++
	return healthy[b.turn%len(healthy)], true
}

// relay copies one direction, and passes a clean end on as a half-close where the connection has one.
func relay(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite()
		return
	}
	_ = to.Close()
}
