package workflows

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// RenewInput is a cluster, and the nodes whose certificates to renew. With none named, all are.
type RenewInput struct {
	Record state.Record `json:"record"`
	Nodes  []string     `json:"nodes,omitempty"`
}

// Renew goes node by node, and drains none: pods keep running. It also revives a cluster whose certificates have lapsed.
func Renew(ctx workflow.Context, in RenewInput) (Outcome, error) {
	ctx = withTiming(ctx, in.Record.Cluster.Settings.Timing())
	u := &update{works: openWorks(ctx, in.Record, plan.Intent{})}
	defer u.close(ctx)

	u.announce("preflight")
	chosen := u.Select(func(n state.Node) bool {
		return n.Phase == state.Ready && (in.Nodes == nil || slices.Contains(in.Nodes, n.Name))
	})
	round, err := get(ctx, step{"find the certificates", checking}, act.PlanRenewal, u.nodesInCluster(chosen...))
	if err == nil {
		err = do(ctx, step{"check who is in charge", checking}, act.CheckOwner, u.Cluster.Account())
	}
	// With the API down there is no quorum to keep, and none until enough members have new certificates.
	alive := u.apiAnswers(ctx, once)
	if err == nil && alive {
		err = u.holdReboots(ctx)
	}
	if err != nil {
		return refuse(err)
	}
	// A node that is down must not cost the others their certificates, nor the cluster its quorum.
	var firstErr error
	for _, node := range round.Nodes {
		if alive && slices.Contains(round.Voters, node.Name) {
			if firstErr == nil {
				firstErr = u.awaitEtcd(ctx)
			}
			if firstErr != nil {
				continue
			}
		}
		if ctx.Err() != nil {
			return u.conclude(cmp.Or(firstErr, ctx.Err()))
		}
		firstErr = cmp.Or(firstErr, signed(node, u.renew(uncancellable(ctx), node, alive)))
	}
	return u.conclude(firstErr)
}

func (u *update) renew(ctx workflow.Context, node state.Node, alive bool) error {
	u.announce("certificates of " + node.Name)
	u.setChore(ctx, node, state.Renewing)
	defer u.setChore(ctx, node, node.Chore)
	steps := []task{run(step{"renew the certificates", checking}, act.RenewCertificates, u.task(ctx, node))}
	if alive {
		comeback := activities.Comeback{InCluster: u.inCluster(), Node: node, Release: node.NewestRelease()}
		steps = append(steps, run(step{"wait until Ready", waiting}, act.AwaitComeback, comeback))
	}
	return inOrder(ctx, steps...)
}
