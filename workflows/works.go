package workflows

import (
	"maps"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// works is what every operation that changes a cluster has: a plan, and the steps that carry one out.
type works struct {
	*crew
	intent plan.Intent
	// desired and plan are the latest assessment.
	desired state.Cluster
	plan    plan.Plan
	applied activities.Applied
}

func openWorks(ctx workflow.Context, record state.Record, intent plan.Intent) *works {
	return &works{crew: newCrew(ctx, openJournal(ctx, record)), intent: intent}
}

func (w *works) assess(ctx workflow.Context) error {
	return w.ask(ctx, activities.Question{Record: w.Record, Intent: w.intent})
}

func (w *works) ask(ctx workflow.Context, q activities.Question) error {
	preflight := step{"preflight", checking}
	answer, err := get(ctx, preflight, act.Assess, q)
	if err != nil {
		return err
	}
	w.desired, w.plan = answer.Cluster, answer.Plan
	if open := w.intent.Unapproved(w.plan.Hazards); len(open) > 0 {
		return &Failure{
			Step: preflight.title, Cause: "this has not been confirmed: " + strings.Join(open, "; "),
			Advice: "Run `slipway apply`, which shows the plan and asks, or send the file with " + `"slipway": {"yes": true}.`,
		}
	}
	return nil
}

// ensureFoundation makes what the nodes' servers need at the moment they are ordered, as far as it is missing.
func (w *works) ensureFoundation(ctx workflow.Context, arrivals []state.Node) error {
	infra, account := w.Cluster.Infra, w.Cluster.Account()
	infra.Firewalls, infra.PlacementGroups = map[spec.Role]int64{}, map[string]int64{}
	maps.Copy(infra.Firewalls, w.Cluster.Infra.Firewalls)             //workflowcheck:ignore
	maps.Copy(infra.PlacementGroups, w.Cluster.Infra.PlacementGroups) //workflowcheck:ignore

	var tasks []task
	if infra.NetworkID == 0 {
		tasks = append(tasks, into(&infra.NetworkID, step{"create the network", ordering}, act.EnsureNetwork, w.Cluster))
	}
	if infra.SSHKeyID == 0 {
		tasks = append(tasks, into(&infra.SSHKeyID, step{"upload the SSH key", ordering}, act.EnsureSSHKey, w.Cluster))
	}
	for _, role := range plan.Roles(slices.Concat(w.Nodes, arrivals)) {
		if infra.Firewalls[role] == 0 {
			tasks = append(tasks, func(ctx workflow.Context) (err error) {
				infra.Firewalls[role], err = get(ctx, step{"create the firewall", ordering}, act.EnsureFirewall, activities.Firewall{Cluster: account, Role: role})
				return err
			})
		}
	}
	for _, name := range plan.PlacementGroups(arrivals) {
		if infra.PlacementGroups[name] == 0 {
			tasks = append(tasks, func(ctx workflow.Context) (err error) {
				infra.PlacementGroups[name], err = get(ctx, step{"create the placement group", ordering}, act.EnsurePlacementGroup, activities.PlacementGroup{Cluster: account, Name: name})
				return err
			})
		}
	}
	err := sideBySide(ctx, tasks...)
	w.editCluster(ctx, func(c *state.Cluster) { c.Infra = infra })
	return err
}

// ensureLoadBalancer leaves an old one on record until its successor exists.
func (w *works) ensureLoadBalancer(ctx workflow.Context) error {
	if !w.Cluster.LacksLoadBalancer() {
		return nil
	}
	lb, err := get(ctx, step{"create the load balancer", ordering}, act.EnsureLoadBalancer, w.Cluster)
	if err == nil {
		w.editCluster(ctx, func(c *state.Cluster) { c.Infra.LoadBalancer = lb })
	}
	return err
}

func (w *works) deleteServer(node state.Node) task {
	return run(step{"delete the server", removing}, act.RemoveServer, activities.OnNode{Cluster: w.Cluster.Account(), Node: node})
}

// applyAddons records their names at once, so that they can be removed again, and their digest only in awaitAddons.
func (w *works) applyAddons(ctx workflow.Context) (err error) {
	if w.applied, err = get(ctx, step{"apply the addons", onNode}, act.ApplyAddons, w.inCluster()); err == nil {
		w.editCluster(ctx, func(c *state.Cluster) { c.Addons = state.Addons{Names: w.applied.Addons.Names} })
	}
	return err
}

func (w *works) awaitAddons(ctx workflow.Context) error {
	if len(w.applied.Workloads) == 0 {
		return nil
	}
	w.announce("rollout of the addons")
	if err := w.awaitRollouts(ctx, w.applied.Workloads...); err != nil {
		return err
	}
	w.editCluster(ctx, func(c *state.Cluster) { c.Addons = w.applied.Addons })
	return nil
}

// skipDaemons is for a cluster that may have a node down, on which no DaemonSet would ever roll out.
func (w *works) skipDaemons() {
	w.applied.Workloads = slices.DeleteFunc(w.applied.Workloads, func(workload kube.Workload) bool { return workload.Kind == "DaemonSet" })
}

func (w *works) awaitRollouts(ctx workflow.Context, workloads ...kube.Workload) error {
	return do(ctx, step{"roll out the addons", waiting}, act.AwaitRollouts, activities.Rollouts{InCluster: w.inCluster(), Workloads: workloads})
}
