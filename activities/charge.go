package activities

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// lease is until when the engine may take itself to be in charge of a cluster.
type lease struct {
	mu      sync.Mutex
	checked time.Time
	// lost is why the last answer from Hetzner did not renew it.
	lost error
}

func (a *Activities) leaseOf(c state.Cluster) *lease {
	l, _ := a.leases.LoadOrStore(c.ID+c.Charge.Term, &lease{})
	return l.(*lease)
}

// renew keeps only the wall clock, as the other one stands still while a laptop sleeps.
func (l *lease) renew(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checked, l.lost = at.Round(0), nil
}

// fence stops every step, undos too, of an engine that is no longer in charge, or that cannot tell since its token is refused.
// Hetzner's silence changes nothing, or its outage would also hold up all work on the nodes.
func (a *Activities) fence(ctx context.Context, c state.Cluster) error {
	if !c.Charge.Contestable {
		return nil
	}
	l, t := a.leaseOf(c), c.Settings.Timing()
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.checked) < t.Lease {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.Survey)
	defer cancel()
	asked := time.Now().Round(0)
	err := a.CheckOwner(ctx, c)
	if _, refused := fault.From(err); refused || err == nil {
		l.lost = err
	}
	if l.lost == nil {
		l.checked = asked
	}
	return l.lost
}

// CheckOwner refuses a cluster that another engine is in charge of.
func (a *Activities) CheckOwner(ctx context.Context, c state.Cluster) error {
	hetzner, err := a.unfenced(ctx, c)
	if err != nil {
		return err
	}
	return hetzner.CheckOwner(ctx, c.Charge.Owner(a.key))
}

// CheckDeposed refuses a cluster that no other engine is in charge of.
func (a *Activities) CheckDeposed(ctx context.Context, c state.Cluster) error {
	switch err := a.CheckOwner(ctx, c); {
	case errors.Is(err, cloud.ErrDeposed):
		return nil
	case err != nil:
		return err
	}
	return fault.Permanentf("It stays so until another has run `slipway state import` or `slipway recover`.", "this engine is in charge of the cluster, so its record is still needed here")
}

// Claim puts this engine in charge, and waits until the last one's lease has run out.
func (a *Activities) Claim(ctx context.Context, c state.Cluster) error {
	hetzner, err := a.unfenced(ctx, c)
	if err != nil {
		return err
	}
	if err := hetzner.Claim(ctx, c.Charge.Owner(a.key)); err != nil {
		return err
	}
	return timing.Sleep(ctx, c.Settings.Timing().Lease)
}

// CheckName refuses the cluster's new name if it is no name, or if another cluster in the project has it.
func (a *Activities) CheckName(ctx context.Context, c state.Cluster) error {
	if err := spec.CheckName(c.Spec.Name); err != nil {
		return fault.Permanentf("Choose another name.", "%w", err)
	}
	hetzner, err := a.hetzner(ctx, c)
	if err != nil {
		return err
	}
	return hetzner.CheckRoom(ctx, cloud.Needs{})
}
