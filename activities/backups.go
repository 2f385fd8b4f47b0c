package activities

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
)

// BackupOrder asks for a snapshot now.
type BackupOrder struct {
	InCluster
	Reason backup.Reason `json:"reason"`
}

// TakeBackup has a control plane that answers take a snapshot, and copy it to the bucket.
func (a *Activities) TakeBackup(ctx context.Context, in BackupOrder) (taken backup.Backup, err error) {
	err = a.inside(ctx, in.InCluster, func(s *access.Session) error {
		answer, err := a.query(ctx, OnNode{in.Cluster, s.Via}, script.Join(backup.Take(in.Reason), backup.List()))
		if err != nil {
			return blameScript(ctx, fmt.Errorf("%s: %w", s.Via.Name, err), lookAdvice)
		}
		name, listing, _ := strings.Cut(answer, "\n")
		for _, taken = range backup.ParseListing(s.Via.Name, listing) {
			if taken.Name == name {
				taken.InS3 = in.Cluster.Spec.Backups.S3 != nil
				return nil
			}
		}
		return fmt.Errorf("%s does not have the snapshot %q that it has just taken", s.Via.Name, name)
	})
	return taken, err
}

// Stock is a cluster's backups, as far as they could be seen.
type Stock struct {
	Backups []backup.Backup `json:"backups"`
	// Silent names the control planes that did not answer, and BucketError is why the bucket did not.
	Silent      []string `json:"silent,omitempty"`
	BucketError string   `json:"bucketError,omitempty"`
}

// ListBackups asks every control plane and the bucket. It needs no API.
func (a *Activities) ListBackups(ctx context.Context, in InCluster) (stock Stock, err error) {
	if err := a.fence(ctx, in.Cluster); err != nil {
		return stock, err
	}
	var bucket errgroup.Group
	var all []backup.Backup
	bucket.Go(func() (err error) { all, err = a.inBucket(ctx, in.Cluster); return err })
	listings, _ := a.askEach(ctx, in.Cluster, in.ControlPlanes, func(state.Node) script.Script { return backup.List() })
	if err := bucket.Wait(); err != nil {
		stock.BucketError = a.key.Redact(fault.PlainText(err.Error()))
	}
	for _, node := range in.ControlPlanes {
		if listing, answered := listings[node.Name]; answered {
			all = append(all, backup.ParseListing(node.Name, listing)...)
		} else {
			stock.Silent = append(stock.Silent, node.Name)
		}
	}
	stock.Backups = backup.Merge(all)
	return stock, nil
}

func (a *Activities) inBucket(ctx context.Context, c state.Cluster) ([]backup.Backup, error) {
	bucket, err := backup.OpenBucket(a.key, c)
	if bucket == nil || err != nil {
		return nil, err
	}
	return bucket.List(ctx)
}
