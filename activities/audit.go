package activities

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/monitor"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

const rebootPending = "reboot pending"

// audit asks Hetzner who is in charge, and the nodes and the bucket how they are doing. Whoever is silent is left out.
func (a *Activities) audit(ctx context.Context, r *state.Record, last monitor.Audit) monitor.Audit {
	c := r.Cluster
	if err := a.fence(ctx, c); errors.Is(err, cloud.ErrDeposed) {
		last.Deposed = err.Error()
		return last
	} else if err != nil {
		last.Refused = a.key.Redact(err.Error())
		return last
	}
	d, err := distro.For(c.Spec.Kubernetes.Distribution)
	if err != nil {
		return last
	}
	nodes := r.Select(state.Node.IsMember)
	answers, _ := a.askEach(ctx, c, nodes, func(node state.Node) script.Script {
		return script.Join(script.Shell("if [ -e %s ]; then echo %s; fi", nodeos.RebootSentinel, rebootPending), backup.List(), readCertificates(d, node))
	})
	var readings []monitor.Reading
	for _, node := range nodes {
		if answer, answered := answers[node.Name]; answered {
			reading := monitor.Reading{Node: node.Name, NewestBackup: newestOf(backup.ParseListing(node.Name, answer)), RebootPending: strings.HasPrefix(answer, rebootPending)}
			reading.LeafEnd, reading.AuthorityEnd = earliestEnds(answer)
			readings = append(readings, reading)
		}
	}
	var bucket *monitor.BucketReading
	if c.Spec.Backups.S3 != nil {
		backups, err := a.inBucket(ctx, c)
		bucket = &monitor.BucketReading{NewestBackup: newestOf(backups), Err: err}
	}
	audit := monitor.NewAudit(r, last, readings, bucket, time.Now())
	audit.Overdue = a.key.Redact(fault.PlainText(audit.Overdue))
	return audit
}

func newestOf(backups []backup.Backup) time.Time {
	if len(backups) == 0 {
		return time.Time{}
	}
	return backup.Merge(backups)[0].TakenAt
}

// audits delivers one now and then, until the context ends. They run beside the looks, which a silent node must not delay.
func (a *Activities) audits(ctx context.Context, in Vigil) <-chan monitor.Audit {
	results := make(chan monitor.Audit)
	go func() {
		for ctx.Err() == nil {
			audit := a.audit(ctx, &in.Record, in.Audit)
			select {
			case results <- audit:
				_ = timing.Sleep(ctx, in.Record.Cluster.Settings.Timing().Audit)
			case <-ctx.Done():
			}
		}
	}()
	return results
}
