package kubernetes

import (
	"context"
	"slices"
	"time"
)

// maxRounds lets the API answer while controllers undo each other's work for ever, as
// they do with a pod that is evicted from the only node that it may go to.
const maxRounds = 20

// A pass is one look of all controllers at a cluster, under its mutex.
type pass struct {
	*Cluster
	now time.Time
	// next is the earliest moment at which time alone will change something.
	next time.Time
}

// wake asks the controllers for another pass.
func (c *Cluster) wake() {
	select {
	case c.wakeUp <- struct{}{}:
	default:
	}
}

// runControllers makes a pass after every change and at every deadline, and
// otherwise sleeps.
func (c *Cluster) runControllers(ctx context.Context) {
	for {
		var deadline <-chan time.Time
		if next := c.reconcile(); !next.IsZero() {
			deadline = time.After(time.Until(next))
		}
		select {
		case <-c.wakeUp:
		case <-deadline:
		case <-ctx.Done():
			return
		}
	}
}

// reconcile runs the controllers until none has more to do, and returns the
// next deadline, if any. Without quorum nothing can be written.
func (c *Cluster) reconcile() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &pass{Cluster: c, now: time.Now()}
	for round, revision := 0, -1; revision != c.store.revision() && c.etcd.hasQuorum(); round++ {
		if round == maxRounds {
			return p.now.Add(c.world.pollInterval())
		}
		revision = c.store.revision()
		p.monitorNodes()
		p.announceServers()
		p.runMemberController()
		p.cleanTokens()
		p.collectGarbage()
		p.mirrorStaticPods()
		p.runDaemonSets()
		p.runDeployments()
		p.runReplicaSets()
		p.bindClaims()
		p.schedule()
		p.runPods()
		p.reportBudgets()
		p.runCloudController()
		p.runCSIController()
	}
	return p.next
}

// hasPassed reports whether a wait that began at a moment is over. If not, the
// controllers wake when it is.
func (p *pass) hasPassed(wait time.Duration, since time.Time) bool {
	end := since.Add(wait)
	if !end.After(p.now) {
		return true
	}
	p.wakeAt(end)
	return false
}

func (p *pass) wakeAt(moment time.Time) {
	if p.next.IsZero() || moment.Before(p.next) {
		p.next = moment
	}
}

// firstSeen returns a moment, after setting it to now if it was not set.
func (p *pass) firstSeen(moment *time.Time) time.Time {
	if moment.IsZero() {
		*moment = p.now
	}
	return *moment
}

// filtered returns a new slice of the items that match.
func filtered[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}

func count[T any](items []T, matches func(T) bool) int32 { return int32(len(filtered(items, matches))) }
