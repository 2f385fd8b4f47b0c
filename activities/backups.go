package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
)

// BackupOrder asks for a snapshot now.
type BackupOrder struct {
	InCluster
	Reason backup.Reason `json:"reason"`
}

// TakeBackup has a control plane that answers take a snapshot, and copy it to the bucket.
// Only one that a person has asked for fails for want of the copy: an outage of S3 must hold up no upgrade or restore.
func (a *Activities) TakeBackup(ctx context.Context, in BackupOrder) (taken backup.Backup, err error) {
	err = a.inside(ctx, in.InCluster, func(s *access.Session) error {
		node := OnNode{in.Cluster, s.Via}
		_, takeErr := a.query(ctx, node, backup.Take(in.Reason))
		if exit, ok := errors.AsType[*remote.ExitError](takeErr); takeErr != nil && (!ok || exit.Status != backup.ExitNotCopied) {
			return blameScript(ctx, fmt.Errorf("%s: %w", s.Via.Name, takeErr), lookAdvice)
		}
		listing, err := a.query(ctx, node, backup.List())
		if err != nil {
			return err
		}
		all := backup.Merge(backup.ParseListing(s.Via.Name, listing))
		newest := slices.IndexFunc(all, func(b backup.Backup) bool { return b.Reason == in.Reason })
		if newest < 0 {
			return fmt.Errorf("%s does not have the snapshot that it has just taken", s.Via.Name)
		}
		if taken = all[newest]; takeErr != nil && in.Reason == backup.Manual {
			return fault.Permanentf("Check the bucket and its keys.", "backup %s is on %s, but not in S3: %w", taken.Name, s.Via.Name, takeErr)
		}
		taken.InS3 = takeErr == nil && in.Cluster.Spec.Backups.S3 != nil
		return nil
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
