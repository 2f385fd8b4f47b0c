package workflows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/monitor"
	"github.com/slipway/slipway/internal/state"
)

const (
	// maxIdleEvents keeps a history quick to replay, whatever is signalled to an idle cluster.
	maxIdleEvents = 1000
	// maxRestDoublings bounds the pause after failures in a row.
	maxRestDoublings = 4
	// longestVigil only has to be long: an attempt that runs out is followed by the next, and adds no event.
	longestVigil = 7 * 24 * time.Hour
)

// idle returns when an operation is due, or the run should be continued as new. Until then it watches the cluster.
func (c *cluster) idle(ctx workflow.Context) {
	if c.expire(ctx); c.due() != "" {
		return
	}
	ctx, stop := workflow.WithCancel(ctx)
	defer stop()
	if at := c.Record.Cluster.ExpiresAt; !at.IsZero() {
		workflow.Go(ctx, func(ctx workflow.Context) {
			if workflow.Sleep(ctx, c.expiry().Sub(workflow.Now(ctx))) == nil {
				c.expire(ctx)
			}
		})
	}
	if c.Record.Phase == state.Running {
		workflow.Go(ctx, c.watch)
	}
	info := workflow.GetInfo(ctx)
	_ = workflow.Await(ctx, func() bool {
		return c.due() != "" || info.GetCurrentHistoryLength() > maxIdleEvents || info.GetContinueAsNewSuggested()
	})
}

// expiry leaves a pause after a delete that has failed.
func (c *cluster) expiry() time.Time {
	at := c.Record.Cluster.ExpiresAt
	if c.Last != nil && c.Last.Kind == DeleteOperation && c.RestUntil.After(at) {
		return c.RestUntil
	}
	return at
}

func (c *cluster) expire(ctx workflow.Context) {
	if !c.Record.Cluster.ExpiresAt.IsZero() && !workflow.Now(ctx).Before(c.expiry()) && c.Deletion == nil {
		c.Deletion = &Deletion{ID: c.Record.Cluster.ID, Expired: true}
		c.dropQueue(ctx, "the cluster has expired")
	}
}

// watch keeps the cluster's health up to date, until the cluster finds something to do for itself.
func (c *cluster) watch(ctx workflow.Context) {
	t := c.Record.Cluster.Settings.Timing()
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: "watch the cluster", StartToCloseTimeout: longestVigil, HeartbeatTimeout: t.Watchdog,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: t.FirstRetry, MaximumInterval: t.Look},
	})
	for c.due() == "" {
		var report monitor.Report
		vigil := activities.Vigil{Record: c.Record, Health: c.Health, Audit: c.Audit, RestUntil: c.RestUntil}
		if workflow.ExecuteActivity(ctx, act.Watch, vigil).Get(ctx, &report) != nil || ctx.Err() != nil {
			return
		}
		if report.Audit != nil {
			c.Audit = *report.Audit
		}
		isBack := c.Health.Unreachable != "" && report.Health.Unreachable == ""
		switch c.Health = report.Health; {
		case c.due() != "":
		case isBack && !c.Record.Unconfirmed.IsZero():
			c.Queue = []Request{{Kind: RecheckOperation}}
		case report.Renew:
			c.Queue = []Request{{Kind: RenewOperation, Nodes: c.Audit.Expiring}}
		case report.Repair != nil:
			c.Queue = []Request{{Summary: strings.Join(report.Repair.Replace, ", "), Kind: RepairOperation, Intent: *report.Repair}}
		case report.Resize != nil:
			c.Queue = []Request{{Summary: describeCounts(report.Resize.Counts), Kind: AutoscaleOperation, Intent: *report.Resize}}
		}
	}
}

func describeCounts(counts map[string]int) string {
	var parts []string
	for _, pool := range workflow.DeterministicKeys(counts) {
		parts = append(parts, fmt.Sprintf("%s to %d", pool, counts[pool]))
	}
	return strings.Join(parts, ", ")
}

// takeStock brings what the cluster knows of itself up to date with an operation that has ended.
func (c *cluster) takeStock(op *Operation) {
	for _, name := range workflow.DeterministicKeys(c.Health.Nodes) {
		if c.Record.Node(name).Name == "" {
			delete(c.Health.Nodes, name)
		}
	}
	if op.Backup != nil {
		c.Audit.NewestBackup, c.Audit.Overdue = op.Backup.TakenAt, ""
	}
	if op.Kind == TokenOperation && !op.Refused {
		c.Audit.Refused = ""
	}
	if op.Kind == RenewOperation && op.Failure == nil {
		c.Audit.CertificatesExpireAt, c.Audit.Expiring = time.Time{}, nil
	}
	if op.Upgrade != nil && (!op.Refused || !c.LastUpgrade.hasStopped()) {
		c.LastUpgrade = op
	}
	if op.Kind == RestoreOperation && op.Failure == nil {
		c.Health = monitor.Health{}
		if c.LastUpgrade.hasStopped() {
			// What still stands of it shows in the nodes' versions.
			c.LastUpgrade = nil
		}
	}
	ownDoing := slices.Contains([]OperationKind{RepairOperation, AutoscaleOperation, RenewOperation, DeleteOperation}, op.Kind)
	switch {
	case op.Failure == nil:
		c.Setbacks, c.RestUntil, c.Health.Unreachable, c.Health.HeldBack = 0, time.Time{}, "", ""
	case ownDoing:
		c.RestUntil = op.EndedAt.Add(c.Record.Cluster.Settings.Timing().Rest << min(c.Setbacks, maxRestDoublings))
		c.Setbacks++
	}
}
