package activities

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/handover"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// ShareRecord keeps a copy of the record on each control plane that answers, and in the bucket.
func (a *Activities) ShareRecord(ctx context.Context, r state.Record) error {
	write, err := handover.WriteToNode(a.key, r)
	if err != nil {
		return err
	}
	var upload errgroup.Group
	upload.Go(func() error { return a.uploadRecord(ctx, r) })
	answers, err := a.askEach(ctx, r.Cluster, r.Select(state.Node.ServesAPI), func(state.Node) script.Script { return write })
	if len(answers) > 0 {
		err = nil
	}
	return cmp.Or(upload.Wait(), err)
}

func (a *Activities) uploadRecord(ctx context.Context, r state.Record) error {
	bucket, err := backup.OpenBucket(a.key, r.Cluster)
	if bucket == nil || err != nil {
		return err
	}
	passphrase, err := a.key.Open(r.Cluster.Secrets[spec.PassphraseKey])
	if err != nil {
		return err
	}
	export, err := handover.Export(a.key, r, passphrase)
	if err == nil {
		err = a.fence(ctx, r.Cluster)
	}
	if err != nil {
		return err
	}
	return bucket.PutExport(ctx, export)
}

// NewestRecord returns a control plane's copy if one is newer than this unconfirmed record, which may come from an old file.
// It stays unconfirmed if there are control planes and none answers.
func (a *Activities) NewestRecord(ctx context.Context, r state.Record) (state.Record, error) {
	c := r.Cluster
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return r, err
	}
	controlPlanes, err := hetzner.ControlPlanes(ctx)
	if err != nil {
		return r, err
	}
	asOf, confirmed := r.Unconfirmed, len(controlPlanes) == 0
	// One that the record does not know may run either kind of system.
	for _, family := range []spec.Family{spec.CloudInit, spec.Ignition} {
		var asked []state.Node
		for _, node := range controlPlanes {
			if node.Family = cmp.Or(r.Node(node.Name).Family, family); node.Family == family {
				asked = append(asked, node)
			}
		}
		copies, _ := a.askEach(ctx, c, asked, func(state.Node) script.Script { return handover.ReadFromNode() })
		for _, text := range copies {
			confirmed = true
			if found, err := handover.FromNode(a.key, text, c.ID, c.Settings); err == nil && found.UpdatedAt.After(asOf) {
				r, asOf = found, found.UpdatedAt
			}
		}
	}
	if confirmed {
		r.Unconfirmed = time.Time{}
	}
	r.Cluster.Spec.Name, r.Cluster.Charge = c.Spec.Name, c.Charge
	return r, nil
}
