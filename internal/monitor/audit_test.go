package monitor_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/monitor"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

func TestAudit(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2027, 6, 1, 0, 0, 0, 0, time.UTC)
	r := &state.Record{CreatedAt: now.Add(-100 * day), Nodes: []state.Node{{Name: "cp", Role: spec.ControlPlane}, {Name: "web"}}}
	r.Cluster.Spec.Backups.Every = spec.Duration(6 * time.Hour)
	fresh, stale := now.Add(-7*time.Hour), now.Add(-10*time.Hour)
	audit := func(cp monitor.Reading, bucket *monitor.BucketReading) monitor.Audit {
		cp.Node = "cp"
		return monitor.NewAudit(r, monitor.Audit{}, []monitor.Reading{cp, {Node: "web", LeafEnd: now.Add(200 * day)}}, bucket, now)
	}

	require.Equal(t, monitor.Audit{NewestBackup: fresh, CertificatesExpireAt: now.Add(200 * day)}, audit(monitor.Reading{NewestBackup: fresh}, nil))
	require.Contains(t, audit(monitor.Reading{NewestBackup: stale}, nil).Overdue, "the newest backup is of")
	require.Contains(t, audit(monitor.Reading{NewestBackup: fresh}, &monitor.BucketReading{NewestBackup: stale}).Overdue, "the newest backup in S3")
	require.Contains(t, audit(monitor.Reading{NewestBackup: fresh}, &monitor.BucketReading{Err: errors.New("denied")}).Overdue, "denied")

	require.Equal(t, []string{"cp"}, audit(monitor.Reading{LeafEnd: now.Add(-day)}, nil).Expiring)
	doomed := audit(monitor.Reading{LeafEnd: now.Add(day), AuthorityEnd: now.Add(day)}, nil)
	require.True(t, doomed.AuthorityExpires)
	require.Empty(t, doomed.Expiring, "renewing would never end")

	last := monitor.Audit{NewestBackup: fresh, CertificatesExpireAt: now.Add(150 * day)}
	require.Equal(t, last, monitor.NewAudit(r, last, nil, nil, now), "silence changes nothing")

	r.Cluster.BackupsSince = fresh
	require.Empty(t, audit(monitor.Reading{}, &monitor.BucketReading{}).Overdue, "a new bucket is given its time")
}
