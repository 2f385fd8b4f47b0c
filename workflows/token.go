package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

// TokenInput is a cluster and its new Hetzner token.
type TokenInput struct {
	Record state.Record  `json:"record"`
	Token  secret.Sealed `json:"token"`
}

// SwapToken puts a new token in the record and in the cluster. It never uses the old one, which may be revoked.
func SwapToken(ctx workflow.Context, in TokenInput) (Outcome, error) {
	ctx = withTiming(uncancellable(ctx), in.Record.Cluster.Settings.Timing())
	w := openWorks(ctx, in.Record, plan.Intent{})
	defer w.close(ctx)

	w.announce("check the token")
	account := w.Cluster.Account()
	account.Settings.Token = in.Token
	if err := do(ctx, step{"check the token", checking}, act.CheckToken, account); err != nil {
		return refuse(err)
	}
	w.editCluster(ctx, func(c *state.Cluster) { c.Settings.Token = in.Token })
	if w.Phase != state.Running {
		return Outcome{}, nil
	}

	w.announce("restart the controllers")
	err := w.applyAddons(ctx)
	if w.skipDaemons(); err == nil {
		err = w.awaitAddons(ctx)
	}
	outcome := Outcome{Failure: failureOf("", err)}
	if err != nil {
		outcome.Failure.Advice = "slipway has the new token, but the cluster may not. Keep the old one until `slipway apply` has succeeded."
	}
	return outcome, outcome.err()
}
