package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/state"
)

// holdReboots comes before any node is taken down. It waits for a reboot that is under way, unless that node is given up.
func (w *works) holdReboots(ctx workflow.Context, givenUp ...state.Node) error {
	return w.lockReboots(ctx, activities.RebootHold{InCluster: w.inCluster(), GivenUp: state.Names(givenUp)})
}

// seizeReboots is for a lock that a snapshot has brought back. Whoever held it then is done.
func (w *works) seizeReboots(ctx workflow.Context) error {
	return w.lockReboots(ctx, activities.RebootHold{InCluster: w.inCluster(), Seize: true})
}

func (w *works) lockReboots(ctx workflow.Context, hold activities.RebootHold) error {
	if !addons.HasKured(w.Cluster) {
		return nil
	}
	if !w.HoldsReboots {
		w.write(ctx, state.Change{HoldsReboots: new(true)})
		w.flush(ctx)
	}
	return do(ctx, step{"keep kured from rebooting nodes", checking}, act.HoldReboots, hold)
}

// releaseReboots leaves the lock on record if it fails.
func (w *works) releaseReboots(ctx workflow.Context) {
	if w.HoldsReboots && do(ctx, step{"let kured reboot nodes again", checking}, act.ReleaseReboots, w.inCluster()) == nil {
		w.write(ctx, state.Change{HoldsReboots: new(false)})
	}
}
