package activities

import (
	"context"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/handover"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/state"
)

// AddRescueKey returns Hetzner's ID for the visit's key.
func (a *Activities) AddRescueKey(ctx context.Context, c state.Cluster) (int64, error) {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return 0, err
	}
	seed, err := a.key.Open(c.Keys.SSHSeed)
	if err != nil {
		return 0, err
	}
	return hetzner.AddRescueKey(ctx, state.LoginKey(seed).Public())
}

// RemoveRescueKey undoes AddRescueKey.
func (a *Activities) RemoveRescueKey(ctx context.Context, c state.Cluster) error {
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return err
	}
	return hetzner.RemoveRescueKey(ctx)
}

// ShutDown stops the node's server.
func (a *Activities) ShutDown(ctx context.Context, in OnNode) error {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return err
	}
	return hetzner.ShutDown(ctx, in.Node)
}

// BootDisk starts the node's server from its disk.
func (a *Activities) BootDisk(ctx context.Context, in OnNode) error {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return err
	}
	return hetzner.BootDisk(ctx, in.Node)
}

// ReadRecordFromDisk reads a control plane's copy from the rescue system.
func (a *Activities) ReadRecordFromDisk(ctx context.Context, in OnNode) (r state.Record, err error) {
	rescue, err := a.rescueLogin(in)
	if err != nil {
		return r, err
	}
	var text string
	if err := onHost(ctx, rescue, func(host *remote.Host) (err error) {
		text, err = host.Query(ctx, nodeos.ReadFromDisk(handover.NodePath))
		return err
	}); err != nil {
		return r, err
	}
	if r, err = handover.FromNode(a.key, text, in.Cluster.ID, in.Cluster.Settings); err != nil {
		return state.Record{}, fault.Permanentf("Try another control plane with --node, or import the state.age beside the backups in S3.", "%s: %w", in.Node.Name, err)
	}
	return r, nil
}
