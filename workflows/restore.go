package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// RestoreInput is a cluster and the backup that it goes back to.
type RestoreInput struct {
	Record state.Record `json:"record"`
	Backup string       `json:"backup"`
}

type restore struct {
	*update
	backup backup.Backup
	// survivors are the control planes that are wiped and used again, and lost those that are deleted.
	survivors, lost []state.Node
	// host founds the cluster again, and the joiners follow it. Either may be a survivor or new.
	host    state.Node
	joiners []state.Node
	// present is the snapshot of what the restore replaces, if one could be taken.
	present *backup.Backup
}

// Restore brings etcd back to a snapshot, with the control planes that are left or with new ones.
// It can be cancelled until it stops them. If it fails after that, running it again finishes it.
func Restore(ctx workflow.Context, in RestoreInput) (Outcome, error) {
	ctx = withTiming(ctx, in.Record.Cluster.Settings.Timing())
	r := &restore{update: &update{works: openWorks(ctx, in.Record, plan.Intent{})}}
	defer r.close(ctx)
	if err := r.preflight(ctx, in.Backup); err != nil {
		return refuse(err)
	}
	if err := inOrder(ctx, r.provideHost, r.stageBackup, r.awaitReboots, r.snapshotPresent); err != nil {
		r.dropNewHost(uncancellable(ctx))
		return r.conclude(err)
	}
	outcome, _ := r.conclude(inOrder(uncancellable(ctx),
		r.stopControlPlanes,
		r.refound,
		r.rejoin,
		r.finishAddons,
		r.prune,
	))
	outcome.Backup = r.present
	return outcome, outcome.err()
}

func (r *restore) preflight(ctx workflow.Context, name string) error {
	r.announce("preflight")
	stock, err := listBackups(ctx, &r.Record)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(stock.Backups, func(b backup.Backup) bool { return b.Name == name })
	if i < 0 {
		return &Failure{Step: "preflight", Cause: fmt.Sprintf("no control plane that answers has the backup %q, nor has the bucket", name), Advice: "`slipway backups` lists them."}
	}
	r.backup = stock.Backups[i]
	if err := r.planControlPlanes(ctx, nil); err != nil {
		return err
	}
	// One that is silent could wake with the old data, so it must go. It may only be rebooting.
	silent := r.Select(func(n state.Node) bool { return slices.Contains(stock.Silent, n.Name) && !isAmong(r.lost, n) })
	if len(silent) == 0 {
		return nil
	}
	names, err := get(ctx, step{"wait for the silent control planes", waiting}, act.StillSilent, activities.InCluster{Cluster: r.Cluster, ControlPlanes: silent})
	if err != nil {
		return err
	}
	return r.planControlPlanes(ctx, names)
}

func isAmong(nodes []state.Node, node state.Node) bool {
	return slices.Contains(state.Names(nodes), node.Name)
}

func (r *restore) planControlPlanes(ctx workflow.Context, silent []string) error {
	r.intent = plan.Intent{Replace: silent, Counts: map[string]int{}}
	for _, pool := range r.Cluster.Spec.Pools {
		if pool.Role == spec.ControlPlane {
			r.intent.Counts[pool.Name] = pool.Count
		}
	}
	if err := r.assess(ctx); err != nil {
		return err
	}
	r.lost = nil
	for _, m := range r.plan.All().Departures() {
		r.lost = append(r.lost, m.Remove)
	}
	r.survivors = r.Select(func(n state.Node) bool { return n.IsControlPlane() && n.Reached(state.Prepared) && !isAmong(r.lost, n) })
	all := slices.Concat(r.survivors, slices.DeleteFunc(r.plan.All().Arrivals(), func(n state.Node) bool { return isAmong(r.survivors, n) }))
	holder := slices.IndexFunc(all, func(n state.Node) bool { return n.Name == r.backup.Node })
	if holder < 0 && !r.backup.InS3 {
		return &Failure{Step: "preflight", Cause: "the backup is only on " + r.backup.Node + ", which is on its way out", Advice: "Choose another."}
	}
	r.host = all[max(holder, 0)]
	r.joiners = slices.DeleteFunc(all, func(n state.Node) bool { return n.Name == r.host.Name })
	return nil
}

// provideHost builds a new one as far as it can go without a cluster.
func (r *restore) provideHost(ctx workflow.Context) error {
	r.write(ctx, state.Change{Cluster: &r.desired})
	if err := r.prepareHetzner(ctx); err != nil || isAmong(r.survivors, r.host) {
		return err
	}
	r.announce("add " + r.host.Name)
	r.write(ctx, state.Change{Nodes: []state.Node{r.host}})
	r.flush(ctx)
	building := begin(ctx, r.build(r.host))
	err := workflow.Await(ctx, func() bool { return building.done || r.Node(r.host.Name).Reached(state.Prepared) })
	if err != nil || building.done {
		return building.end(err)
	}
	building.cancel()
	_ = building.end(nil)
	r.host = r.Node(r.host.Name)
	return nil
}

func (r *restore) dropNewHost(ctx workflow.Context) {
	if node := r.Node(r.host.Name); node.Name != "" && !isAmong(r.survivors, node) {
		r.undo(r.dismantle(ctx, []state.Node{node}))
	}
}

func (r *restore) stageBackup(ctx workflow.Context) error {
	r.announce("fetch and check the backup")
	return signed(r.host, do(ctx, step{"fetch the backup", checking}, act.StageBackup, activities.Staging{Task: r.task(ctx, r.host), Backup: r.backup.Name}))
}

// awaitReboots has nothing to wait for if the API is down: kured can then begin no reboot.
func (r *restore) awaitReboots(ctx workflow.Context) error {
	if !addons.HasKured(r.Cluster) || !r.apiAnswers(ctx, once) {
		return ctx.Err()
	}
	return r.holdReboots(ctx, r.Select(func(n state.Node) bool { return isAmong(r.lost, n) || r.isUnready(n) })...)
}

// snapshotPresent may fail, as the cluster may be in no state for it. Each survivor's etcd data is put aside all the same.
func (r *restore) snapshotPresent(ctx workflow.Context) error {
	r.announce("snapshot of the present state")
	r.present, _ = r.takeBackup(ctx, backup.BeforeRestore, once)
	return ctx.Err()
}

// stopControlPlanes leaves no member of the old etcd that could form a cluster of its own.
func (r *restore) stopControlPlanes(ctx workflow.Context) error {
	r.announce("stop the control planes")
	r.write(ctx, state.Change{Restoring: new(true), Unconfirmed: &time.Time{}})
	r.flush(ctx)
	if err := eachToItsEnd(ctx, slices.Concat(forEach(r.lost, r.deleteServer), forEach(r.survivors, r.wipe))...); err != nil {
		return err
	}
	r.write(ctx, state.Change{Removed: state.Names(r.lost)})
	return nil
}

// wipe also takes back an upgrade that not every control plane had finished.
func (r *restore) wipe(node state.Node) task {
	return func(ctx workflow.Context) error {
		if err := do(ctx, step{"stop it and put its data aside", onNode}, act.WipeControlPlane, r.task(ctx, node)); err != nil {
			return signed(node, err)
		}
		r.editNode(ctx, node.Name, func(n *state.Node) {
			if n.Phase = state.Prepared; n.NewestRelease() != r.Cluster.Pins.Release {
				n.Phase, n.Recipe.Release, n.NextRelease = state.Preparing, r.Cluster.Pins.Release, ""
			}
		})
		return nil
	}
}

// refound does not wait for the host to be Ready before it puts the snapshot right, as that may take the cloud controller.
func (r *restore) refound(ctx workflow.Context) error {
	r.announce("restore etcd on " + r.host.Name)
	host := r.Node(r.host.Name)
	r.editCluster(ctx, func(c *state.Cluster) { c.API = cmp.Or(c.Infra.LoadBalancer.Addresses, host.Addresses) })
	building := begin(ctx, r.build(host))
	_ = workflow.Await(ctx, func() bool { return r.children[host.Name] != nil && !r.children[host.Name].IsReady() || building.done })
	r.admit(ctx, host, host)
	_ = workflow.Await(ctx, func() bool { return building.done || r.Node(host.Name).Reached(state.Joined) })
	if building.err != nil {
		return building.err
	}
	r.write(ctx, state.Change{Restoring: new(false)})
	return building.end(r.catchUp(ctx))
}

// catchUp makes the restored objects fit the servers, keys and colleagues of today.
func (r *restore) catchUp(ctx workflow.Context) error {
	r.announce("bring the restored cluster up to date")
	members := r.Select(state.Node.IsMember)
	known, err := get(ctx, step{"delete the Nodes that are gone", onNode}, act.ForgetOthers, r.nodesInCluster(members...))
	if err != nil {
		return err
	}
	if err := inOrder(ctx,
		r.seizeReboots,
		run(step{"set the colleagues' access", onNode}, act.SetGrants, activities.Access{InCluster: r.inCluster()}),
		run(step{"uncordon the nodes", onNode}, act.Uncordon, r.nodesInCluster(members...)),
		r.applyAddons,
		r.followAPI,
	); err != nil {
		return err
	}
	r.plan.Unready = nil
	workers := slices.DeleteFunc(members, state.Node.IsControlPlane)
	return eachToItsEnd(ctx, forEach(workers, func(node state.Node) task { return r.reconnect(node, slices.Contains(known, node.Name)) })...)
}

// reconnect lets a worker be that does not come back. It may have died with the control planes, and status shows it.
func (r *restore) reconnect(node state.Node, known bool) task {
	return func(ctx workflow.Context) error {
		restart := act.RebootNode
		if known {
			restart = act.RestartKubelet
		}
		back := activities.Admission{OnNode: r.onNode(node), Marks: r.Cluster.Marks(r.Cluster.Pool(node)), Via: r.Node(r.host.Name)}
		if inOrder(ctx,
			run(step{"restart " + node.Name, checking}, restart, r.task(ctx, node)),
			run(step{"wait until " + node.Name + " is Ready", waiting}, act.AwaitReady, back),
		) != nil {
			r.plan.Unready = append(r.plan.Unready, node.Name)
		}
		return nil
	}
}

func (r *restore) rejoin(ctx workflow.Context) error {
	for _, node := range r.joiners {
		if err := r.add(ctx, []state.Node{cmp.Or(r.Node(node.Name), node)}); err != nil {
			return err
		}
	}
	return inOrder(ctx, r.awaitEtcd, r.followAPI)
}
