package workflows

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// UpdateInput is a change to a cluster that has been founded.
type UpdateInput struct {
	Record state.Record `json:"record"`
	Intent plan.Intent  `json:"intent"`
}

type update struct {
	*works
	// kept marks a failed create that is being resumed. What fails again is kept again.
	kept bool
	// undoErr is the first failure to take something back.
	undoErr error
	// upgraded is set once an upgrade has begun.
	upgraded *UpgradeResult
}

// Update is the one path for change: scale, apply, replace, repair and autoscale differ only in their intent.
// Stopped short, it leaves the desired state at what then exists.
func Update(ctx workflow.Context, in UpdateInput) (Outcome, error) {
	ctx = withTiming(ctx, in.Record.Cluster.Settings.Timing())
	u := &update{works: openWorks(ctx, in.Record, in.Intent), kept: in.Record.Phase != state.Running}
	defer u.close(ctx)

	u.announce("preflight")
	if err := u.assess(ctx); err != nil {
		return refuse(err)
	}
	if u.plan.Blocked != "" && !u.intent.IsWhole() {
		return refuse(u.blocked(""))
	}
	if err := u.unblock(ctx); err != nil {
		return u.conclude(err)
	}

	before := u.Cluster
	u.write(ctx, state.Change{Cluster: new(plan.WithLeavingPools(u.desired, &u.Record))})
	err := inOrder(ctx,
		u.prepareHetzner,
		u.followAPI,
		u.endChores,
		u.markNodes,
		u.followFile,
		u.changeAddons,
		u.takeSteps,
		u.finishAddons,
		u.followVersion,
	)

	ctx = uncancellable(ctx)
	if err == nil {
		u.editCluster(ctx, func(c *state.Cluster) { c.Spec = u.desired.Spec })
		u.write(ctx, state.Change{Phase: state.Running})
	} else if !u.kept {
		u.write(ctx, state.Change{Cluster: new(plan.Settle(before, &u.Record))})
		u.undo(u.markNodes(ctx))
	}
	if tidyErr := inOrder(ctx, u.followAPI, u.prune); err == nil {
		err = tidyErr
	} else {
		u.undo(tidyErr)
	}
	return u.conclude(err)
}

func (u *update) conclude(err error) (Outcome, error) {
	outcome := Outcome{Failure: failureOf("", cmp.Or(err, u.undoErr)), Upgrade: u.upgraded}
	if err != nil {
		outcome.UndoFailure = failureOf("", u.undoErr)
	}
	return outcome, outcome.err()
}

func (u *update) undo(err error) { u.undoErr = cmp.Or(u.undoErr, err) }

func (u *update) blocked(done string) error {
	return &Failure{Step: "preflight", Cause: u.plan.Blocked, Advice: done + u.plan.Remedy}
}

// unblock makes the changes that need only Hetzner, and looks again. That gets a user back in after a firewall
// was edited, and lets one lift the protection of a cluster that is dead.
func (u *update) unblock(ctx workflow.Context) error {
	if u.plan.Blocked == "" {
		return nil
	}
	u.editCluster(ctx, func(c *state.Cluster) {
		file := u.desired.Spec
		c.Spec.Labels, c.Spec.Protect, c.Spec.Expires, c.ExpiresAt = file.Labels, file.Protect, file.Expires, u.desired.ExpiresAt
		lb := c.Infra.LoadBalancer
		c.Infra = u.desired.Infra
		c.Infra.LoadBalancer = lb
	})
	if err := u.ensureFoundation(ctx, nil); err != nil {
		return err
	}
	mayRevive, err := u.mend(ctx)
	if err == nil && mayRevive {
		u.announce("wait for the cluster to answer")
		err = u.ask(ctx, activities.Question{Record: u.Record, Intent: u.intent, Patient: true})
	}
	if err == nil && u.plan.Blocked != "" {
		return u.blocked("Only labels, protect, expires and drift at Hetzner were applied. ")
	}
	return err
}

func (u *update) prepareHetzner(ctx workflow.Context) error {
	if err := u.ensureFoundation(ctx, u.plan.All().Arrivals()); err != nil {
		return err
	}
	if u.intent.IsWhole() {
		if _, err := u.mend(ctx); err != nil {
			return err
		}
	}
	return u.ensureLoadBalancer(ctx)
}

func (u *update) mend(ctx workflow.Context) (mayRevive bool, err error) {
	u.announce("changes at Hetzner")
	return get(ctx, step{"change resources in place", ordering}, act.Mend, activities.Layout{Cluster: u.Cluster, Nodes: u.Nodes})
}

func (u *update) markNodes(ctx workflow.Context) error {
	return do(ctx, step{"label and taint the nodes", checking}, act.MarkNodes, u.nodesInCluster(u.Nodes...))
}

// followFile carries out the keys that concern no node's existence.
func (u *update) followFile(ctx workflow.Context) error {
	if !u.intent.IsWhole() {
		return nil
	}
	return eachToItsEnd(ctx, u.configureNodes, u.setSchedule)
}

// followVersion comes last, when the nodes that were broken have been replaced.
func (u *update) followVersion(ctx workflow.Context) error {
	if u.plan.UpgradeTo == "" {
		return nil
	}
	r := &roll{update: u, To: u.plan.UpgradeTo, Force: u.intent.Force}
	return inOrder(ctx, r.preflight, r.run)
}

func (u *update) changeAddons(ctx workflow.Context) error {
	if !u.plan.Addons {
		return nil
	}
	u.announce("addons")
	return u.applyAddons(ctx)
}

func (u *update) finishAddons(ctx workflow.Context) error {
	if slices.ContainsFunc(u.Nodes, u.isUnready) {
		u.skipDaemons()
	}
	return u.awaitAddons(ctx)
}

// followAPI moves the API's address if it must, and points every node at it.
// A node that was down already may miss that; the next apply catches it up.
func (u *update) followAPI(ctx workflow.Context) error {
	if api := plan.API(&u.Record); api != u.Cluster.API {
		u.editCluster(ctx, func(c *state.Cluster) { c.API = api })
	}
	astray := u.Select(func(n state.Node) bool { return n.IsMember() && !u.Cluster.FindsAPI(n) })
	if len(astray) == 0 {
		return nil
	}
	u.announce("move the API to " + u.Cluster.API.PublicIPv4)
	if err := eachToItsEnd(ctx, forEach(astray, u.pointAtAPI)...); err != nil {
		return err
	}
	return do(ctx, step{"restart kube-proxy", onNode}, act.RestartProxy, u.inCluster())
}

func (u *update) pointAtAPI(node state.Node) task {
	return u.ifUp(node, "point "+node.Name+" at the API", func(ctx workflow.Context, s step) error {
		node.APIAddress = u.Cluster.API.PrivateIPv4
		err := do(ctx, s, act.PointAtAPI, u.onNode(node))
		if err == nil {
			u.write(ctx, state.Change{Nodes: []state.Node{node}})
		}
		return err
	})
}

// prune deletes the shared resources that no node has a use for any more.
func (u *update) prune(ctx workflow.Context) error { return u.pruneTo(ctx, plan.Needed(&u.Record)) }

func (u *update) pruneTo(ctx workflow.Context, infra state.Infra) error {
	u.editCluster(ctx, func(c *state.Cluster) { c.Infra = infra })
	account := u.Cluster.Account()
	account.Infra = infra
	return do(ctx, step{"delete what is no longer used", removing}, act.Prune, account)
}
