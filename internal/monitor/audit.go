package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/state"
)

// RenewAhead is how long before its end a certificate is renewed. An engine that runs once a quarter is in time.
const RenewAhead = 120 * 24 * time.Hour

// Audit is what the nodes and the bucket have said of backups, certificates and updates.
type Audit struct {
	// Deposed is set while another engine is in charge, and Refused while Hetzner does not take the token. Nothing else is looked at then.
	Deposed      string    `json:"deposed,omitempty"`
	Refused      string    `json:"refused,omitempty"`
	NewestBackup time.Time `json:"newestBackup,omitzero"`
	// Overdue is what is wrong with the backups.
	Overdue string `json:"overdue,omitempty"`
	// CertificatesExpireAt is the earliest end of any, the authorities included. Expiring names the nodes to renew.
	CertificatesExpireAt time.Time `json:"certificatesExpireAt,omitzero"`
	Expiring             []string  `json:"expiring,omitempty"`
	// AuthorityExpires means that renewing would not help.
	AuthorityExpires bool `json:"authorityExpires,omitempty"`
	// Reboots names the nodes whose updates wait for one.
	Reboots []string `json:"reboots,omitempty"`
}

// Differs ignores the wording of reasons, as Health's does.
func (a Audit) Differs(other Audit) bool {
	return (a.Deposed == "") != (other.Deposed == "") || (a.Refused == "") != (other.Refused == "") || (a.Overdue == "") != (other.Overdue == "") ||
		!a.NewestBackup.Equal(other.NewestBackup) || !a.CertificatesExpireAt.Equal(other.CertificatesExpireAt) ||
		a.AuthorityExpires != other.AuthorityExpires || !slices.Equal(a.Expiring, other.Expiring) || !slices.Equal(a.Reboots, other.Reboots)
}

// Reading is what one node has said. A time is zero if it has nothing of the kind.
type Reading struct {
	Node                  string
	NewestBackup          time.Time
	LeafEnd, AuthorityEnd time.Time
	RebootPending         bool
}

// BucketReading is what the bucket has said.
type BucketReading struct {
	NewestBackup time.Time
	Err          error
}

// NewAudit sums up the readings of the nodes that answered. bucket is nil for a cluster that has none.
func NewAudit(r *state.Record, last Audit, nodes []Reading, bucket *BucketReading, now time.Time) (a Audit) {
	if !slices.ContainsFunc(nodes, func(n Reading) bool { return r.Node(n.Node).IsControlPlane() }) {
		a.NewestBackup, a.CertificatesExpireAt = last.NewestBackup, last.CertificatesExpireAt
	}
	for _, n := range nodes {
		a.NewestBackup = latest(a.NewestBackup, n.NewestBackup)
		for _, end := range []time.Time{n.LeafEnd, n.AuthorityEnd} {
			if !end.IsZero() && (a.CertificatesExpireAt.IsZero() || end.Before(a.CertificatesExpireAt)) {
				a.CertificatesExpireAt = end
			}
		}
		if endsSoon(n.AuthorityEnd, now) {
			a.AuthorityExpires = true
		} else if endsSoon(n.LeafEnd, now) {
			a.Expiring = append(a.Expiring, n.Node)
		}
		if n.RebootPending {
			a.Reboots = append(a.Reboots, n.Node)
		}
	}
	if bucket != nil {
		a.NewestBackup = latest(a.NewestBackup, bucket.NewestBackup)
	}
	a.Overdue = overdue(r, a.NewestBackup, bucket, now)
	return a
}

func endsSoon(end, now time.Time) bool { return !end.IsZero() && end.Sub(now) < RenewAhead }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func overdue(r *state.Record, newest time.Time, bucket *BucketReading, now time.Time) string {
	c := r.Cluster
	isOverdue := func(newest time.Time) bool {
		return now.Sub(latest(newest, r.CreatedAt, c.BackupsSince)) > c.Settings.Timing().Overdue(time.Duration(c.Spec.Backups.Every))
	}
	describe := func(where string, newest time.Time) string {
		if newest.IsZero() {
			return fmt.Sprintf("there is no backup%s, and one is due every %s", where, c.Spec.Backups.Every)
		}
		return fmt.Sprintf("the newest backup%s is of %s, and one is due every %s", where, newest.UTC().Format(time.RFC3339), c.Spec.Backups.Every)
	}
	switch {
	case isOverdue(newest):
		return describe("", newest)
	case bucket != nil && bucket.Err != nil:
		return "the backups in S3 cannot be read: " + bucket.Err.Error()
	case bucket != nil && isOverdue(bucket.NewestBackup):
		return describe(" in S3", bucket.NewestBackup)
	}
	return ""
}
