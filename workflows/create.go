package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// CreateInput is a cluster to create. Its record may be that of a create which was cut short.
type CreateInput struct {
	Record        state.Record `json:"record"`
	KeepOnFailure bool         `json:"keepOnFailure,omitempty"`
}

type create struct {
	*journal
	plan  plan.Plan
	nodes *crew
	// undo lists the kinds of resource that may exist, oldest first.
	undo      []cloud.Kind
	workloads []kube.Workload
}

// Create is the saga that makes a cluster, or leaves nothing of it.
func Create(ctx workflow.Context, in CreateInput) (Outcome, error) {
	ctx = withTiming(ctx, in.Record.Cluster.Settings.Timing())
	c := &create{journal: openJournal(ctx, in.Record), plan: plan.New(in.Record.Cluster.Spec, in.Record.Nodes)}
	defer c.flush(ctx)

	err := inOrder(ctx,
		c.preflight,
		c.layFoundation,
		c.raiseCluster,
		c.awaitAddons,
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
	if c.Cluster.Keys.Exist() {
		return nil
	}
	c.announce("preflight")
	var pins state.Pins
	var keys state.Keys
	if err := sideBySide(ctx,
		into(&pins, step{"preflight", checking}, act.Preflight, c.Cluster),
		into(&keys, step{"generate keys", checking}, act.GenerateKeys, c.Cluster.Spec.Kubernetes.Distribution),
	); err != nil {
		return err
	}
	c.editCluster(ctx, func(cluster *state.Cluster) { cluster.Pins, cluster.Keys = pins, keys })
	c.write(ctx, state.Change{Nodes: c.plan.Add})
	c.flush(ctx)
	return nil
}

// layFoundation makes what a server needs at the moment it is ordered.
func (c *create) layFoundation(ctx workflow.Context) error {
	c.announce("network, firewalls, placement groups and SSH key")
	c.undo = append(c.undo, cloud.Network, cloud.SSHKey, cloud.PlacementGroup, cloud.Firewall)

	infra := state.Infra{Firewalls: map[spec.Role]int64{}, PlacementGroups: map[string]int64{}}
	tasks := []task{
		into(&infra.NetworkID, step{"create the network", ordering}, act.EnsureNetwork, c.Cluster),
		into(&infra.SSHKeyID, step{"upload the SSH key", ordering}, act.EnsureSSHKey, c.Cluster),
	}
	for _, role := range c.plan.Roles {
		tasks = append(tasks, func(ctx workflow.Context) (err error) {
			infra.Firewalls[role], err = get(ctx, step{"create the firewall", ordering}, act.EnsureFirewall, activities.Firewall{Cluster: c.Cluster.Account(), Role: role})
			return err
		})
	}
	for _, name := range c.plan.PlacementGroups {
		tasks = append(tasks, func(ctx workflow.Context) (err error) {
			infra.PlacementGroups[name], err = get(ctx, step{"create the placement group", ordering}, act.EnsurePlacementGroup, activities.PlacementGroup{Cluster: c.Cluster.Account(), Name: name})
			return err
		})
	}
	if err := sideBySide(ctx, tasks...); err != nil {
		return err
	}
	c.editCluster(ctx, func(cluster *state.Cluster) { cluster.Infra = infra })
	return nil
}

// raiseCluster has no barrier: each node goes as far as it can by itself, and then waits to be let in.
func (c *create) raiseCluster(ctx workflow.Context) error {
	c.announce("servers")
	c.undo = append(c.undo, cloud.LoadBalancer, cloud.Server)
	c.nodes = newCrew(ctx, c.journal)
	return sideBySide(ctx, c.nodes.build, c.formCluster)
}

func (c *create) formCluster(ctx workflow.Context) error {
	if err := inOrder(ctx, c.createLoadBalancer, c.nodes.found); err != nil {
		return err
	}
	c.announce("nodes and addons")
	return sideBySide(ctx, c.nodes.admitWorkers, c.nodes.admitControlPlanes, c.installAddons)
}

func (c *create) createLoadBalancer(ctx workflow.Context) error {
	if !c.Cluster.Spec.HasLoadBalancer() {
		return nil
	}
	lb, err := get(ctx, step{"create the load balancer", ordering}, act.EnsureLoadBalancer, c.Cluster)
	if err == nil {
		c.editCluster(ctx, func(cluster *state.Cluster) { cluster.Infra.LoadBalancer = lb })
	}
	return err
}

// installAddons waits only for the cloud controller. Without it no node gets ready, and that is not the nodes' fault.
func (c *create) installAddons(ctx workflow.Context) (err error) {
	via := activities.OnNode{Cluster: c.Cluster, Node: c.nodes.founder()}
	if c.workloads, err = get(ctx, step{"apply the addons", onNode}, act.ApplyAddons, via); err != nil {
		return err
	}
	return c.awaitRollouts(ctx, addons.CloudController)
}

func (c *create) awaitAddons(ctx workflow.Context) error {
	c.announce("rollout of the addons")
	return c.awaitRollouts(ctx, c.workloads...)
}

func (c *create) awaitRollouts(ctx workflow.Context, workloads ...kube.Workload) error {
	return do(ctx, step{"roll out the addons", waiting}, act.AwaitRollouts, activities.Rollouts{Cluster: c.Cluster, Via: c.nodes.founder(), Workloads: workloads})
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
