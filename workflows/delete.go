package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/state"
)

// maxSweeps bounds the passes over a project in which resources keep turning up.
const maxSweeps = 3

// DeleteInput is a cluster to delete. Its record need hold only the ID, name and settings.
type DeleteInput struct {
	Record   state.Record `json:"record"`
	Deletion Deletion     `json:"deletion"`
}

// Delete removes a cluster. It needs no node to be alive, and cannot be cancelled.
func Delete(ctx workflow.Context, in DeleteInput) (Outcome, error) {
	if in.Deletion.ByLabels {
		in.Record.Cluster.Charge.Contestable = false
	}
	cluster := in.Record.Cluster
	ctx = withTiming(uncancellable(ctx), cluster.Settings.Timing())
	j := openJournal(ctx, in.Record)
	defer j.flush(ctx)

	t := teardown{cluster: cluster.Account(), deleteVolumes: in.Deletion.DeleteVolumes}
	checks := []task{
		into(&t.links, step{"find what the cluster made", removing}, act.ReadLinks, j.inCluster()),
	}
	if !in.Deletion.ByLabels {
		checks = append(checks, run(step{"check who is in charge", removing}, act.CheckOwner, t.cluster))
	}
	if !cluster.Keys.Exist() {
		// With no record to ask, the labels say whether it is protected.
		checks = append(checks, run(step{"check its protection", removing}, act.CheckUnprotected, t.cluster))
	}
	if j.IsProtected() {
		// The create that this delete was to stop has finished first.
		return refuse(&Failure{Cause: "the cluster is protected", Advice: "Apply its file without `protect` first."})
	}
	if err := eachToItsEnd(ctx, checks...); err != nil {
		return refuse(err)
	}
	if in.Deletion.Expired && !t.deleteVolumes {
		// A failure here must not keep the servers on the bill. The volumes are listed all the same.
		_ = do(ctx, step{"mark the volumes as expired", ordering}, act.ExpireVolumes, t.cluster)
	}
	j.write(ctx, state.Change{Phase: state.Deleting})
	j.announce("remove servers, load balancers and the network")
	outcome := t.run(ctx)
	return outcome, outcome.err()
}

// teardown removes a cluster by its labels.
type teardown struct {
	cluster       state.Cluster
	links         cloud.Links
	deleteVolumes bool
}

// run sweeps until Hetzner lists nothing but volumes, and otherwise says what is left.
func (t teardown) run(ctx workflow.Context) (outcome Outcome) {
	for range maxSweeps {
		sweepErr := t.sweep(ctx)
		remaining, listErr := get(ctx, step{"list what is left", removing}, act.ListResources, t.linked())
		outcome = Outcome{Failure: failureOf("", cmp.Or(sweepErr, listErr))}
		for _, r := range remaining {
			if r.Kind == cloud.Volume {
				outcome.Kept = append(outcome.Kept, r)
			} else {
				outcome.Left = append(outcome.Left, r)
			}
		}
		if outcome.Gone = outcome.Failure == nil && len(outcome.Left) == 0; outcome.Gone || outcome.Failure != nil {
			return outcome
		}
	}
	outcome.Failure = &Failure{Step: "list what is left", Cause: "resources with the cluster's label keep turning up", Advice: "Stop whatever makes them."}
	return outcome
}

func (t teardown) sweep(ctx workflow.Context) error {
	// With the servers go the controllers, which would otherwise make more.
	if err := eachToItsEnd(ctx, t.remove(cloud.Server), t.remove(cloud.LoadBalancer), removeSchedule(t.cluster)); err != nil {
		return err
	}
	rest := []task{t.removeNetwork, t.remove(cloud.Firewall), t.remove(cloud.PlacementGroup), t.remove(cloud.SSHKey)}
	if t.deleteVolumes {
		rest = append(rest, t.remove(cloud.Volume))
	}
	return eachToItsEnd(ctx, rest...)
}

// removeNetwork first deletes the load balancers that only the network ties to the cluster.
func (t teardown) removeNetwork(ctx workflow.Context) error {
	return inOrder(ctx,
		run(step{"delete the Services' load balancers", removing}, act.RemoveControllerResources, t.linked()),
		t.remove(cloud.Network),
	)
}

func (t teardown) remove(kind cloud.Kind) task {
	return run(step{"delete the " + string(kind) + "s", removing}, act.Remove, activities.Removal{Cluster: t.cluster, Kind: kind})
}

func (t teardown) linked() activities.Linked {
	return activities.Linked{Cluster: t.cluster, Links: t.links}
}
