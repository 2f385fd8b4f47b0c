package workflows

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/plan"
)

const unconfirmed = "its record may be old, as no control plane has answered since the hand-over: bring one back, or use `slipway restore`"

// ailments are the ways in which a running cluster falls short of its desired state.
func (c *cluster) ailments(s Status) (found []string) {
	if c.Audit.Deposed != "" {
		return []string{c.Audit.Deposed + ". This engine has stood down: `slipway state forget` drops its record"}
	}
	if c.Audit.Refused != "" {
		found = append(found, c.Audit.Refused+". Nothing is changed or renewed until `slipway token` gives a new one")
	}
	if !c.Record.Unconfirmed.IsZero() {
		found = append(found, unconfirmed)
	}
	if c.Record.Restoring && s.Operation == nil {
		return []string{"a restore has stopped half way, and the API is down: `slipway restore` finishes that"}
	}
	if c.Health.Unreachable != "" {
		found = append(found, "no control plane answers: "+c.Health.Unreachable)
	}
	for _, name := range workflow.DeterministicKeys(c.Health.Nodes) {
		trouble := c.Health.Nodes[name]
		found = append(found, fmt.Sprintf("node %s is NotReady since %s: %s", name, trouble.Since.UTC().Format(time.RFC3339), trouble.Reason))
	}
	if c.Health.HeldBack != "" {
		found = append(found, "autoRepair holds back: "+c.Health.HeldBack)
	}
	if s.Operation == nil {
		found = append(found, c.unfinishedUpgrade()...)
	}
	for _, pool := range s.Pools {
		if s.Operation == nil && len(pool.Nodes) != pool.Count {
			found = append(found, fmt.Sprintf("pool %s should have %d nodes, and has %d: `slipway apply` puts that right", pool.Name, pool.Count, len(pool.Nodes)))
		}
	}
	return found
}

func (c *cluster) unfinishedUpgrade() (found []string) {
	last, newest := c.LastUpgrade, plan.NewestRelease(&c.Record)
	if last.hasStopped() {
		found = append(found, fmt.Sprintf("the upgrade to %s has stopped at %s", last.Upgrade.To, firstLine(last.Failure.Error())))
	}
	waitsForWindow := last != nil && last.Upgrade.Postponed && !c.Record.Cluster.Spec.Upgrades.Window.IsZero()
	if behind := plan.Behind(&c.Record, newest); len(behind) > 0 && !waitsForWindow {
		found = append(found, fmt.Sprintf("%d of %d nodes do not run %s: `slipway upgrade` goes on with that", len(behind), len(c.Record.Nodes), newest))
	}
	return found
}

// cautions need a look, although the cluster does its job.
func (c *cluster) cautions() (found []string) {
	if a := c.Audit; a.Deposed == "" {
		if a.Overdue != "" {
			found = append(found, a.Overdue+": `slipway backup` takes one, or shows why not")
		}
		if end := a.CertificatesExpireAt.Format(time.DateOnly); a.AuthorityExpires {
			found = append(found, "a certificate authority ends by "+end+" and cannot be renewed: move to a new cluster")
		} else if len(a.Expiring) > 0 {
			found = append(found, fmt.Sprintf("certificates end from %s on, on %s: `slipway renew` renews them now", end, strings.Join(a.Expiring, ", ")))
		}
	}
	if c.Record.HoldsReboots && c.running == nil {
		found = append(found, "kured reboots no node, as slipway could not give its lock back: `slipway apply` does")
	}
	if c.Record.Unshared != "" {
		found = append(found, "`slipway recover` would find an old record, until an apply has copied it: "+firstLine(c.Record.Unshared))
	}
	if last := c.LastUpgrade; last != nil && last.Refused && last.Request.Summary == scheduledSummary {
		found = append(found, "the scheduled upgrade was refused: "+firstLine(last.Failure.Cause))
	}
	if last := c.Last; last != nil && last.Failure != nil && !last.Failure.Cancelled && (!last.Refused || c.Setbacks > 0) && last.Upgrade == nil {
		found = append(found, fmt.Sprintf("the last %s failed: %s", last.Kind, firstLine(last.Failure.Cause)))
	}
	return found
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
