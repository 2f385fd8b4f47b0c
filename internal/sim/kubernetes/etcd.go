package kubernetes

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

const (
	// EtcdPort is where every control plane serves etcd's clients, on loopback and on its node's address.
	EtcdPort     = 2379
	etcdPeerPort = 2380
	// healthInterval is how long a peer must have been connected for a removal to rely on it.
	healthInterval = 5 * time.Second
)

// etcd is a cluster's membership. Its cluster's mutex guards it.
type etcd struct {
	id      uint64
	voters  []*Node
	learner *Node
	leader  *Node // nil without quorum
	term    uint64
	// lostQuorum is set for good when a leader falls and none can follow.
	lostQuorum bool
}

// A membership is a control plane's identity in etcd.
type membership struct {
	id, etcdID uint64
	name       string
	// removed is closed when the member has learnt of its removal and stopped.
	removed chan struct{}
}

func (c *Cluster) newMembershipLocked(node string) membership {
	if c.config.Distribution == K3s {
		node += fmt.Sprintf("-%08x", rand.Uint32())
	}
	return membership{id: rand.Uint64(), etcdID: c.etcd.id, name: node, removed: make(chan struct{})}
}

func (e *etcd) running() int { return int(count(e.voters, (*Node).isServing)) }

func (e *etcd) hasQuorum() bool { return e.running() > len(e.voters)/2 }

// elect follows every change in who votes or runs.
func (e *etcd) elect() {
	switch {
	case !e.hasQuorum():
		e.leader, e.lostQuorum = nil, e.lostQuorum || e.leader != nil
	case !slices.Contains(e.voters, e.leader) || !e.leader.isServing():
		e.leader, e.term = filtered(e.voters, (*Node).isServing)[0], e.term+1
	}
}

func (e *etcd) members() []*Node {
	if e.learner == nil {
		return slices.Clone(e.voters)
	}
	return append(slices.Clone(e.voters), e.learner)
}

func (e *etcd) has(node *Node) bool { return e.learner == node || slices.Contains(e.voters, node) }

// add makes the founder a voter, and anyone else the one learner. A learner
// that never started is taken over by the next node with its address.
func (e *etcd) add(node *Node) error {
	sameName := func(voter *Node) bool { return voter.config.Name == node.config.Name }
	switch {
	case len(e.voters) == 0:
		e.voters = append(e.voters, node)
	case slices.ContainsFunc(e.voters, sameName):
		return fmt.Errorf("duplicate node name found: etcd already has a member %s", node.config.Name)
	case e.learner != nil && e.learner.config.address() != node.config.address():
		return fmt.Errorf("%w: %w", ErrUnavailable, rpctypes.ErrTooManyLearners)
	case e.running() < len(e.voters):
		return fmt.Errorf("%w: %w", ErrUnavailable, rpctypes.ErrUnhealthy)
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
	e.elect()
}

// mayRemove is the strict reconfiguration check, as the member that is asked makes it. See
// mayRemoveMember in etcd's server/etcdserver/server.go.
func (e *etcd) mayRemove(asked, leaving *Node, settled time.Time) error {
	connected := count(e.voters, func(peer *Node) bool {
		return peer == asked || peer.isServing() && !peer.servers.since.After(settled) && !asked.servers.since.After(settled)
	})
	switch {
	case leaving == e.learner:
		return nil
	case len(e.voters) == 1:
		return rpctypes.ErrGRPCMemberNotEnoughStarted
	case leaving.isServing() && int(connected)-1 < 1+(len(e.voters)-1)/2:
		return rpctypes.ErrGRPCUnhealthy
	}
	return nil
}

// removeMemberLocked takes a member out of etcd, at the word of one that runs. It fails with one of
// etcd's gRPC errors. Peers count as healthy if they have been connected since settled.
func (c *Cluster) removeMemberLocked(asked *Node, id uint64, settled time.Time) error {
	members := c.etcd.members()
	i := slices.IndexFunc(members, func(member *Node) bool { return member.member.id == id })
	switch {
	case !c.etcd.hasQuorum():
		return rpctypes.ErrGRPCNoLeader
	case i < 0:
		return rpctypes.ErrGRPCMemberNotFound
	}
	leaving := members[i]
	if err := c.etcd.mayRemove(asked, leaving, settled); err != nil {
		return err
	}
	if c.etcd.learner == leaving {
		c.etcd.learner = nil
	}
	c.etcd.voters = slices.DeleteFunc(c.etcd.voters, func(voter *Node) bool { return voter == leaving })
	c.etcd.elect()
	go leaving.retire(leaving.servers)
	c.wake()
	return nil
}

func (c *Cluster) healthIntervalAgo() time.Time {
	return time.Now().Add(-c.world.scaled(healthInterval))
}

// checkPeers checks that a new member and the running ones reach each other.
// On public addresses that depends on the firewalls.
func (c *Cluster) checkPeers(joiner NodeConfig) error {
	c.mu.Lock()
	peers := filtered(c.etcd.voters, (*Node).isServing)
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
