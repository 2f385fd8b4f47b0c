package kubernetes

import (
	"fmt"
	"net/netip"
	"slices"
)

const etcdPeerPort = 2380

// etcd is a cluster's membership. Its cluster's mutex guards it.
type etcd struct {
	voters  []*Node
	learner *Node
}

func (e *etcd) hasQuorum() bool {
	return e.running() > len(e.voters)/2
}

func (e *etcd) running() int {
	count := 0
	for _, voter := range e.voters {
		if voter.isRunning() {
			count++
		}
	}
	return count
}

func (e *etcd) has(node *Node) bool {
	return e.learner == node || slices.Contains(e.voters, node)
}

// add makes the founder a voter, and anyone else the one learner.
func (e *etcd) add(node *Node) error {
	sameName := func(voter *Node) bool { return voter.config.Name == node.config.Name }
	switch {
	case len(e.voters) == 0:
		e.voters = append(e.voters, node)
	case slices.ContainsFunc(e.voters, sameName):
		return fmt.Errorf("duplicate node name found: etcd already has a member %s", node.config.Name)
	case e.learner != nil && e.learner.config.Host != node.config.Host:
		return fmt.Errorf("%w: etcdserver: too many learner members in cluster", ErrUnavailable)
	case e.running() < len(e.voters):
		return fmt.Errorf("%w: etcdserver: unhealthy cluster", ErrUnavailable)
	default:
		e.learner = node
	}
	return nil
}

// promote gives the learner its vote, which takes a quorum of the others.
func (e *etcd) promote(node *Node) {
	if e.learner == node && e.hasQuorum() {
		e.voters, e.learner = append(e.voters, node), nil
	}
}

// remove drops the member of that name. The last voter cannot be removed.
func (e *etcd) remove(name string) {
	if e.learner != nil && e.learner.config.Name == name {
		e.learner = nil
	}
	if len(e.voters) > 1 {
		e.voters = slices.DeleteFunc(e.voters, func(voter *Node) bool { return voter.config.Name == name })
	}
}

// Members returns the names of etcd's voting members.
func (c *Cluster) Members() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var names []string
	for _, voter := range c.etcd.voters {
		names = append(names, voter.config.Name)
	}
	return names
}

// checkPeers checks that a new member and the running ones reach each other.
// On public addresses that depends on the firewalls.
func (c *Cluster) checkPeers(joiner NodeConfig) error {
	c.mu.Lock()
	peers := slices.DeleteFunc(slices.Clone(c.etcd.voters), func(voter *Node) bool { return !voter.isRunning() })
	c.mu.Unlock()
	for _, peer := range peers {
		there := netip.AddrPortFrom(peer.config.address(), etcdPeerPort)
		back := netip.AddrPortFrom(joiner.address(), etcdPeerPort)
		if !joiner.Host.Reaches(there) || !peer.config.Host.Reaches(back) {
			return fmt.Errorf("%w: the etcd peers %s and %s do not reach each other", ErrUnavailable, back, there)
		}
	}
	return nil
}
