package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// CreateInput is a cluster to create. Its record may be that of a create which was cut short,
// or which failed and was kept; the intent may then bring a corrected file.
type CreateInput struct {
	Record        state.Record `json:"record"`
	Intent        plan.Intent  `json:"intent,omitzero"`
	KeepOnFailure bool         `json:"keepOnFailure,omitempty"`
}

// The kinds of resource that each stage makes.
var (
	foundationKinds = []cloud.Kind{cloud.Network, cloud.SSHKey, cloud.PlacementGroup, cloud.Firewall}
	clusterKinds    = []cloud.Kind{cloud.LoadBalancer, cloud.Server}
)

type create struct {
	*works
	// undo lists the kinds of resource that may exist, oldest first.
	undo []cloud.Kind
}

// Create is the saga that makes a cluster, or leaves nothing of it.
func Create(ctx workflow.Context, in CreateInput) (Outcome, error) {
	ctx = withTiming(ctx, in.Record.Cluster.Settings.Timing())
	c := &create{works: openWorks(ctx, in.Record, in.Intent)}
	defer c.close(ctx)
	if c.Cluster.Keys.Exist() {
		c.undo = slices.Concat(foundationKinds, clusterKinds)
	}

	err := inOrder(ctx,
		c.preflight,
		c.layFoundation,
		c.raiseCluster,
		c.awaitAddons,
		c.addSchedule,
	)
	if err == nil {
		c.write(ctx, state.Change{Phase: state.Running})
		return Outcome{}, nil
	}

	outcome := Outcome{Failure: failureOf("", err), Gone: len(c.undo) == 0}
	if !outcome.Gone && (outcome.Failure.Cancelled || !in.KeepOnFailure) {
		c.rollBack(uncancellable(ctx), &outcome)
	}
	return outcome, outcome.err()
}

// preflight ends with the keys on record, before anything is made that depends on them.
func (c *create) preflight(ctx workflow.Context) error {
	if c.Founder.Founded {
		return nil
	}
	c.announce("preflight")
	keys := c.Cluster.Keys
	tasks := []task{c.assess}
	if !keys.Exist() {
		tasks = append(tasks, into(&keys, step{"generate keys", checking}, act.GenerateKeys, c.Cluster.Spec.Kubernetes.Distribution))
	}
	if err := inOrder(ctx, func(ctx workflow.Context) error { return sideBySide(ctx, tasks...) }, c.clearAway); err != nil {
		return err
	}
	c.desired.Keys = keys
	c.write(ctx, state.Change{Phase: state.Creating, Cluster: &c.desired, Nodes: c.plan.All().Arrivals()})
	c.flush(ctx)
	return nil
}

// clearAway deletes the servers of an earlier try that the plan has no use for. No node has joined yet.
func (c *create) clearAway(ctx workflow.Context) error {
	return eachToItsEnd(ctx, forEach(c.plan.All().Departures(), func(m plan.Move) task {
		return func(ctx workflow.Context) error {
			if err := c.deleteServer(m.Remove)(ctx); err != nil {
				return err
			}
			change := state.Change{Removed: []string{m.Remove.Name}}
			if m.Remove.Name == c.Founder.Node {
				change.Founder = &state.Founder{}
			}
			c.write(ctx, change)
			return nil
		}
	})...)
}

func (c *create) layFoundation(ctx workflow.Context) error {
	c.announce("network, firewalls, placement groups and SSH key")
	c.expect(foundationKinds)
	return c.ensureFoundation(ctx, c.Nodes)
}

// expect registers an undo before its step.
func (c *create) expect(kinds []cloud.Kind) {
	if !slices.Contains(c.undo, kinds[0]) {
		c.undo = append(c.undo, kinds...)
	}
}

// raiseCluster has no barrier: each node goes as far as it can by itself, and then waits to be let in.
func (c *create) raiseCluster(ctx workflow.Context) error {
	c.announce("servers")
	c.expect(clusterKinds)
	return sideBySide(ctx, c.buildAll, c.formCluster)
}

func (c *create) formCluster(ctx workflow.Context) error {
	if err := inOrder(ctx, c.ensureLoadBalancer, c.found); err != nil {
		return err
	}
	c.announce("nodes and addons")
	return sideBySide(ctx, c.admitWorkers, c.admitControlPlanes, c.installAddons)
}

// installAddons waits only for the cloud controller. Without it no node gets ready, and that is not the nodes' fault.
func (c *create) installAddons(ctx workflow.Context) error {
	if err := c.applyAddons(ctx); err != nil {
		return err
	}
	return c.awaitRollouts(ctx, addons.CloudController)
}

func (c *create) addSchedule(ctx workflow.Context) error {
	if c.Cluster.Spec.Upgrades.Window.IsZero() {
		return nil
	}
	return c.setSchedule(ctx)
}

// rollBack undoes the steps in reverse, and then sweeps by label for whatever landed late.
// The sweep tries a failed undo again, so only its verdict counts.
func (c *create) rollBack(ctx workflow.Context, outcome *Outcome) {
	c.write(ctx, state.Change{Phase: state.Deleting})
	c.announce("undo")
	t := teardown{cluster: c.Cluster.Account()}
	for _, kind := range slices.Backward(c.undo) {
		_ = t.remove(kind)(ctx)
	}
	swept := t.run(ctx)
	outcome.Gone, outcome.UndoFailure, outcome.Left, outcome.Kept = swept.Gone, swept.Failure, swept.Left, swept.Kept
}
