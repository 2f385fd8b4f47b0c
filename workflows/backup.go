package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// ListBackupsType is the workflow type of ListBackups.
const ListBackupsType = "ListBackups"

// Stock is a cluster's backups.
type Stock = activities.Stock

// Backup takes a snapshot of etcd now.
func Backup(ctx workflow.Context, record state.Record) (Outcome, error) {
	ctx = withTiming(ctx, record.Cluster.Settings.Timing())
	w := openWorks(ctx, record, plan.Intent{})
	defer w.flush(ctx)
	w.announce("snapshot of etcd")
	taken, err := w.takeBackup(ctx, backup.Manual, checking)
	outcome := Outcome{Failure: failureOf("", err), Backup: taken}
	return outcome, outcome.err()
}

func (w *works) takeBackup(ctx workflow.Context, reason backup.Reason, tries attempts) (*backup.Backup, error) {
	taken, err := get(ctx, step{"take a snapshot of etcd", tries}, act.TakeBackup, activities.BackupOrder{InCluster: w.inCluster(), Reason: reason})
	if err != nil {
		return nil, err
	}
	return &taken, nil
}

// ListBackups changes nothing, and runs beside the cluster's own workflow.
func ListBackups(ctx workflow.Context, record state.Record) (Stock, error) {
	stock, err := listBackups(withTiming(ctx, record.Cluster.Settings.Timing()), &record)
	return stock, Outcome{Failure: failureOf("", err)}.err()
}

func listBackups(ctx workflow.Context, r *state.Record) (Stock, error) {
	booted := r.Select(func(n state.Node) bool { return n.IsControlPlane() && n.Reached(state.Preparing) })
	return get(ctx, step{"list the backups", checking}, act.ListBackups, activities.InCluster{Cluster: r.Cluster, ControlPlanes: booted})
}
