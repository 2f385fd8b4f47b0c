package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// AccessInput is a cluster, and a colleague who gets or loses access to it.
type AccessInput struct {
	Record state.Record `json:"record"`
	AccessChange
}

// ChangeAccess gives a user one grant in place of any earlier one, or none. Grants that have run out go too.
func ChangeAccess(ctx workflow.Context, in AccessInput) (Outcome, error) {
	ctx = withTiming(uncancellable(ctx), in.Record.Cluster.Settings.Timing())
	w := openWorks(ctx, in.Record, plan.Intent{})
	defer w.close(ctx)

	grants := map[string]state.Grant{}
	for _, user := range workflow.DeterministicKeys(w.Cluster.Grants) {
		if grant := w.Cluster.Grants[user]; user != in.User && grant.ExpiresAt.After(workflow.Now(ctx)) {
			grants[user] = grant
		}
	}
	change := activities.Access{InCluster: w.inCluster()}
	if change.Cluster.Grants = grants; in.Grant != nil {
		grants[in.User], change.NewRole = *in.Grant, in.Grant.Role
	}
	outcome := Outcome{Failure: failureOf("", do(ctx, step{"set the colleagues' access", checking}, act.SetGrants, change))}
	if outcome.Failure == nil {
		w.editCluster(ctx, func(c *state.Cluster) { c.Grants = grants })
	}
	return outcome, outcome.err()
}
