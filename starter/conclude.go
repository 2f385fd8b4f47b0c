package starter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

// conclude reports how the last operation ended, and brings the kubeconfig into line with it.
func (a *app) conclude(ctx context.Context, c cluster, status workflows.Status) error {
	last := status.LastOperation
	if last == nil {
		return report(a, status, func(*page) {})
	}
	var lines []string
	var err error
	took := last.EndedAt.Sub(last.StartedAt).Round(time.Second)
	switch {
	case last.Failure != nil:
		err = errors.New(explainFailure(status))
	case last.Gone:
		lines = append([]string{fmt.Sprintf("Cluster %s is deleted.", status.Name)}, listKept(last.Kept)...)
	case last.Kind == workflows.BackupOperation:
		return report(a, last.Backup, func(p *page) { p.line("Backup %s is on %s.", last.Backup.Name, whereabouts(*last.Backup)) })
	case last.Released:
		lines = []string{fmt.Sprintf("Cluster %s has been handed over, and is no longer on record under that name.", status.Name)}
	case last.Kind == workflows.UpgradeOperation:
		lines = []string{fmt.Sprintf("The upgrade of %s is done after %s: %s.", status.Name, took, describeUpgrade(last))}
	case last.Kind == workflows.TakeOverOperation:
		lines = append([]string{fmt.Sprintf("This engine is in charge of cluster %s: %s.", status.Name, describeSize(status))}, a.offerAccess(ctx, c)...)
	case last.Kind == workflows.CreateOperation:
		lines = append([]string{fmt.Sprintf("Cluster %s is running after %s.", status.Name, took)}, a.offerAccess(ctx, c)...)
	default:
		lines = []string{fmt.Sprintf("The %s is done after %s: %s.", title(status.Name, last), took, describeSize(status))}
	}
	if last.Backup != nil {
		lines = append(lines, "What it replaced is in backup "+last.Backup.Name+".")
	}
	if last.Gone {
		a.withdrawAccess(ctx, status.ID)
	} else if last.Kind != workflows.CreateOperation && !last.Released && status.Phase != state.Failed {
		// The API's address may have moved.
		a.offerAccess(ctx, c)
	}
	return errors.Join(err, report(a, status, func(p *page) {
		for _, line := range lines {
			p.line("%s", line)
		}
	}))
}

// title is an operation as a noun.
func title(cluster string, op *workflows.Operation) string {
	switch {
	case op.Kind == workflows.TokenOperation:
		return "token swap of " + cluster
	case op.Kind == workflows.RenewOperation:
		return "renewal of the certificates of " + cluster
	case op.Kind == workflows.AccessOperation:
		return "change of " + op.Request.Summary + "'s access to " + cluster
	case op.Request.Summary != "":
		return fmt.Sprintf("%s of %s (%s)", op.Kind, cluster, op.Request.Summary)
	}
	return fmt.Sprintf("%s of %s", op.Kind, cluster)
}

func describeSize(status workflows.Status) string {
	var pools []string
	for _, pool := range status.Pools {
		pools = append(pools, fmt.Sprintf("%s has %s", pool.Name, count(len(pool.Nodes), "node")))
	}
	return strings.Join(pools, ", ")
}

// explainFailure says how the last operation failed, and what state that leaves.
func explainFailure(status workflows.Status) string {
	op, name := status.LastOperation, status.Name
	lines := []string{fmt.Sprintf("the %s failed at %v", title(name, op), op.Failure)}
	if op.Failure.Cancelled {
		lines[0] = fmt.Sprintf("the %s was cancelled.", title(name, op))
	} else if op.Refused {
		lines[0] = fmt.Sprintf("the %s was refused at %v", title(name, op), op.Failure)
	}
	if op.UndoFailure != nil {
		lines = append(lines, fmt.Sprintf("The undo failed too, at %v", op.UndoFailure))
	}
	lines = append(lines, listResources("These are left:", op.Left)...)
	switch {
	case op.Gone:
		lines = append(lines, "Nothing is left behind.")
	case op.Refused:
		lines = append(lines, "Nothing was changed.")
	case op.Upgrade != nil:
		lines = append(lines, fmt.Sprintf("No further node was taken. `slipway upgrade %s --to %s` goes on from there.", name, op.Upgrade.To))
	case op.Kind == workflows.RestoreOperation:
		lines = append(lines, fmt.Sprintf("`slipway restore %s %s` tries again.", name, op.Request.Summary))
	case status.Phase != state.Failed && op.UndoFailure != nil:
		lines = append(lines, "Once that is dealt with, `slipway apply` finishes the job.")
	case status.Phase != state.Failed:
		lines = append(lines, "The cluster goes on as it now is: "+describeSize(status)+".")
	case op.UndoFailure != nil || len(op.Left) > 0:
		lines = append(lines, fmt.Sprintf("Once that is dealt with, `slipway delete %s` finishes the job.", name))
	case op.Kind != workflows.DeleteOperation:
		lines = append(lines, fmt.Sprintf("What was made is kept, and billed. `slipway apply` resumes the create, and `slipway delete %s` removes it.", name))
	}
	return strings.Join(append(lines, listKept(op.Kept)...), "\n")
}

func listKept(volumes []cloud.Resource) []string {
	return listResources("These volumes are kept, and are billed until you delete them:", volumes)
}

func listResources(heading string, resources []cloud.Resource) []string {
	if len(resources) == 0 {
		return nil
	}
	lines := []string{heading}
	for _, r := range resources {
		lines = append(lines, "  "+r.String())
	}
	return lines
}
