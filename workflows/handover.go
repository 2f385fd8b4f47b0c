package workflows

import (
	"cmp"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// Arrival is the input of the workflow of a cluster whose record comes from elsewhere. Its first operation is TakeOver.
func Arrival(record state.Record) Input {
	return Input{Envelope: Envelope{Memory: &Memory{Record: record, Active: &Request{Kind: TakeOverOperation}}}}
}

// handOver starts a cluster's workflow that outlives this one.
func handOver(ctx workflow.Context, record state.Record) error {
	name := record.Cluster.Spec.Name
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: WorkflowID(name), ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON})
	err := workflow.ExecuteChildWorkflow(ctx, ClusterType, Arrival(record)).GetChildWorkflowExecution().Get(ctx, nil)
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return &Failure{Step: "hand the cluster over", Cause: "the name is taken: there is a cluster " + name + " here", Advice: "Rename one of the two."}
	}
	return err
}

// TakeOver puts this engine in charge of a cluster, and fits the cluster to its name and token here.
// A cluster whose API is down is taken over too, so that it can be restored.
func TakeOver(ctx workflow.Context, record state.Record) (Outcome, error) {
	ctx = withTiming(uncancellable(ctx), record.Cluster.Settings.Timing())
	u := &update{works: openWorks(ctx, record, plan.Intent{})}
	defer u.close(ctx)

	u.announce("take charge")
	if err := do(ctx, step{"take charge", ordering}, act.Claim, u.Cluster.Account()); err != nil {
		return refuse(err)
	}
	return u.conclude(u.moveIn(ctx))
}

// Recheck finishes a takeover during which the control planes were silent.
func Recheck(ctx workflow.Context, record state.Record) (Outcome, error) {
	ctx = withTiming(uncancellable(ctx), record.Cluster.Settings.Timing())
	u := &update{works: openWorks(ctx, record, plan.Intent{})}
	defer u.close(ctx)
	return u.conclude(u.moveIn(ctx))
}

// moveIn also tidies up after an operation that the last engine did not finish.
func (u *update) moveIn(ctx workflow.Context) error {
	if err := inOrder(ctx, u.adoptNewestRecord, u.relabel, u.setSchedule); err != nil || !u.Unconfirmed.IsZero() || !u.apiAnswers(ctx, twice) {
		return err
	}
	u.announce("nodes and addons")
	u.write(ctx, state.Change{HoldsReboots: new(addons.HasKured(u.Cluster))})
	// Nobody has looked which nodes are down.
	u.plan.Unready = state.Names(u.Nodes)
	return inOrder(ctx,
		u.noteReleases,
		run(step{"uncordon the nodes", onNode}, act.Uncordon, u.nodesInCluster(u.Select(state.Node.IsMember)...)),
		u.endChores,
		u.configureNodes,
		u.applyAddons,
		u.finishAddons,
	)
}

func (u *update) adoptNewestRecord(ctx workflow.Context) error {
	asOf := cmp.Or(u.Unconfirmed, u.UpdatedAt)
	u.write(ctx, state.Change{Unconfirmed: &asOf})
	newest, err := get(ctx, step{"read the control planes' copies", ordering}, act.NewestRecord, u.Record)
	if err != nil {
		return err
	}
	gone := u.Select(func(n state.Node) bool { return !isAmong(newest.Nodes, n) })
	u.write(ctx, state.Change{Cluster: &newest.Cluster, Nodes: newest.Nodes, Removed: state.Names(gone), Unconfirmed: &newest.Unconfirmed})
	return nil
}

func (u *update) relabel(ctx workflow.Context) error {
	_, err := get(ctx, step{"label the resources", ordering}, act.Mend, activities.Layout{Cluster: u.Cluster, Nodes: u.Nodes, OnlyMarks: true})
	return err
}

// RenameInput is a cluster and its new name.
type RenameInput struct {
	Record state.Record `json:"record"`
	Name   string       `json:"name"`
}

// Rename hands the record to a workflow of the new name. Servers and other resources keep theirs.
func Rename(ctx workflow.Context, in RenameInput) (Outcome, error) {
	ctx = withTiming(uncancellable(ctx), in.Record.Cluster.Settings.Timing())
	in.Record.Cluster.Spec.Name = in.Name
	account := in.Record.Cluster.Account()
	if err := inOrder(ctx,
		run(step{"check who is in charge", checking}, act.CheckOwner, account),
		run(step{"check the name", checking}, act.CheckName, account),
		func(ctx workflow.Context) error { return handOver(ctx, in.Record) },
	); err != nil {
		return refuse(err)
	}
	return Outcome{Released: true}, nil
}

// Forget drops the record of a cluster that another engine is in charge of. It changes nothing at Hetzner.
func Forget(ctx workflow.Context, in TokenInput) (Outcome, error) {
	ctx = withTiming(uncancellable(ctx), in.Record.Cluster.Settings.Timing())
	check, account := step{"check who is in charge", checking}, in.Record.Cluster.Account()
	err := do(ctx, check, act.CheckDeposed, account)
	if err != nil && in.Token != "" {
		account.Settings.Token = in.Token
		err = do(ctx, check, act.CheckDeposed, account)
	}
	if err == nil {
		err = removeSchedule(account)(ctx)
	}
	if err != nil {
		return refuse(err)
	}
	return Outcome{Released: true}, nil
}
