package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// RecoverType is the workflow type of Recover.
const RecoverType = "Recover"

// RecoverInput is a cluster as its labels show it, and the control plane to read its record from.
type RecoverInput struct {
	// Cluster has an ID, a name, settings, a new charge, and the seed of a key for the rescue system.
	Cluster state.Cluster `json:"cluster"`
	Node    state.Node    `json:"node"`
}

// Recover reads a cluster's record from the disk of a control plane, through the rescue system, and takes the cluster over.
// However it ends, the control plane is started from its disk again, and the key for the visit is removed.
func Recover(ctx workflow.Context, in RecoverInput) error {
	ctx = withTiming(ctx, in.Cluster.Settings.Timing())
	visit := activities.OnNode{Cluster: in.Cluster, Node: in.Node}
	visit.Cluster.Charge, visit.Node.Family = state.Charge{}, spec.CloudInit

	var record state.Record
	var err error
	if visit.Cluster.Infra.SSHKeyID, err = get(ctx, step{"upload a key", checking}, act.AddRescueKey, visit.Cluster); err == nil {
		err = inOrder(ctx,
			run(step{"shut the control plane down", ordering}, act.ShutDown, visit),
			run(step{"boot the rescue system", ordering}, act.BootRescue, visit),
			into(&record, step{"read the record", checking}, act.ReadRecordFromDisk, visit),
		)
		err = cmp.Or(do(uncancellable(ctx), step{"boot the control plane", removing}, act.BootDisk, visit), err)
	}
	ctx = uncancellable(ctx)
	if err = cmp.Or(err, do(ctx, step{"delete the key", removing}, act.RemoveRescueKey, visit.Cluster)); err == nil {
		record.Cluster.Spec.Name, record.Cluster.Charge = in.Cluster.Spec.Name, state.Charge{}
		// The cluster may have been down before, and is worth taking over then too.
		_ = do(ctx, step{"wait for the control plane", twice}, act.AwaitAPI, activities.OnNode{Cluster: record.Cluster, Node: record.Node(in.Node.Name)})
		record.Cluster.Charge = in.Cluster.Charge
		err = handOver(ctx, record)
	}
	return Outcome{Failure: failureOf("", signed(in.Node, err))}.err()
}
