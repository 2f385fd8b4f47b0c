package kubernetes

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"
)

// dialTimeout is how long a kubelet waits for one address to answer.
const dialTimeout = 10 * time.Second

// connect opens a worker's connection to a working API server. A k3s agent
// first tries the servers that it remembers, and then the one in its configuration.
func (n *Node) connect(ctx context.Context) (link net.Conn, err error) {
	c := n.cluster
	c.mu.Lock()
	config, addresses := n.current, append(slices.Clone(n.knownServers), n.current.Server)
	c.mu.Unlock()
	for _, address := range addresses {
		if link, err = c.dialWorkingAPI(ctx, config, address); err == nil {
			return link, nil
		}
	}
	return nil, err
}

func (c *Cluster) dialWorkingAPI(ctx context.Context, config NodeConfig, address string) (net.Conn, error) {
	if _, to, err := resolve(config, address); err == nil && !config.Host.Reaches(to) {
		return nil, fmt.Errorf("%w: connect to %s: no route to host", ErrUnavailable, address)
	}
	// The floor keeps a fast world on a busy computer from timing out for want of CPU.
	ctx, cancel := context.WithTimeout(ctx, max(c.world.scaled(dialTimeout), 3*time.Second))
	defer cancel()
	link, server, err := c.world.dialAPI(ctx, config, address)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	works := slices.Contains(c.etcd.voters, server)
	c.mu.Unlock()
	if !works {
		_ = link.Close()
		return nil, fmt.Errorf("%w: the API at %s is not backed by this cluster's etcd", ErrUnavailable, address)
	}
	return link, nil
}

// keepLink holds one connection, as a kubelet does: it looks its API's name up again only when that breaks.
func (n *Node) keepLink(uptime context.Context, link net.Conn) {
	for {
		if link != nil {
			hold(uptime, link)
		} else {
			select {
			case <-time.After(n.cluster.world.pollInterval()):
			case <-uptime.Done():
			}
		}
		if uptime.Err() != nil {
			return
		}
		link, _ = n.connect(uptime)
		n.setLinked(uptime, link != nil)
	}
}

// hold returns when a connection breaks or ctx ends.
func hold(ctx context.Context, link net.Conn) {
	hangUp := func() { _ = link.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	_, _ = io.Copy(io.Discard, link)
}

func (n *Node) setLinked(uptime context.Context, linked bool) {
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	if uptime.Err() == nil && n.linked != linked {
		n.linked = linked
		n.cluster.wake()
	}
}

// announceServers tells the connected k3s agents where the API servers are.
func (p *pass) announceServers() {
	if p.config.Distribution != K3s {
		return
	}
	var addresses []string
	for _, server := range filtered(p.etcd.voters, (*Node).isServing) {
		addresses = append(addresses, netip.AddrPortFrom(server.config.address(), APIPort).String())
	}
	for _, agent := range p.kubelets {
		if agent.reports() {
			agent.knownServers = addresses
		}
	}
}
