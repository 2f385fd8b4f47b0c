package starter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/workflows"
)

// collected is what became of an expired cluster.
type collected struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	workflows.Outcome
}

func (a *app) gcCommand() *cobra.Command {
	var deleteVolumes bool
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Delete the project's expired clusters",
		Long: `Delete every cluster in the project of this shell's token whose labels say that it has expired,
whoever made it. With --delete-volumes it also takes the volumes that expired clusters have left.
Run that on a schedule, and a killed CI job leaves no lasting bill.`,
		Example: "  slipway gc --yes --delete-volumes",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.gc(cmd.Context(), deleteVolumes) },
	}
	cmd.Flags().BoolVar(&deleteVolumes, "delete-volumes", false, "also delete their volumes, and the data on them")
	return cmd
}

func (a *app) gc(ctx context.Context, deleteVolumes bool) error {
	expired, err := a.inProject(ctx)
	if err != nil {
		return err
	}
	expired = slices.DeleteFunc(expired, func(f cloud.Found) bool {
		return f.ExpiresAt.IsZero() || f.ExpiresAt.After(time.Now()) || f.OnlyVolumes() && !deleteVolumes
	})
	results := []collected{}
	if len(expired) == 0 {
		return report(a, results, func(p *page) { p.line("No cluster has expired.") })
	}
	warning := []string{"This deletes these clusters, and all data on their servers. " + volumesFate(deleteVolumes)}
	for _, f := range expired {
		warning = append(warning, fmt.Sprintf("  %s, which expired at %s (%s)", f.Name, localTime(f.ExpiresAt), summarize(f.Resources)))
	}
	if err := a.confirm(ctx, strings.Join(warning, "\n"), "delete"); err != nil {
		return err
	}
	recorded, err := a.recorded(ctx)
	if err != nil {
		return err
	}

	// All are started before any is followed, and one that fails does not save the rest.
	var failures []error
	started := map[string]cluster{}
	for _, f := range expired {
		if started[f.ID], err = a.startCollecting(ctx, f, recorded, deleteVolumes); err != nil {
			failures = append(failures, err)
			delete(started, f.ID)
		}
	}
	for _, f := range expired {
		if c, ok := started[f.ID]; ok {
			result, err := a.finishCollecting(ctx, c)
			results, failures = append(results, collected{f.Name, f.ID, result}), append(failures, err)
		}
	}
	return errors.Join(append(failures, report(a, results, func(p *page) { printCollected(p, results) }))...)
}

// startCollecting trusts a record over the labels. A cluster that has expired by that is deleting itself already.
func (a *app) startCollecting(ctx context.Context, f cloud.Found, recorded []workflows.Status, deleteVolumes bool) (cluster, error) {
	deletion := workflows.Deletion{ID: f.ID, ByLabels: true, Expired: true, DeleteVolumes: deleteVolumes}
	i := slices.IndexFunc(recorded, func(s workflows.Status) bool { return s.ID == f.ID })
	if i < 0 {
		return a.deleteStray(ctx, f, deletion)
	}
	status, c := recorded[i], a.cluster(recorded[i].Name)
	if status.ExpiresAt.IsZero() || status.ExpiresAt.After(time.Now()) {
		return c, fmt.Errorf("cluster %s stays: its labels have expired, but its record has not. `slipway apply` puts the labels right", c.name)
	}
	if status.Operation != nil && status.Operation.Kind == workflows.DeleteOperation {
		return c, nil
	}
	_, err := c.request(ctx, workflows.DeleteRequest, deletion)
	return c, err
}

func (a *app) finishCollecting(ctx context.Context, c cluster) (workflows.Outcome, error) {
	status, err := a.follow(ctx, c, isIdle)
	if err != nil {
		return workflows.Outcome{}, err
	}
	if !status.LastOperation.Gone {
		return status.LastOperation.Outcome, errors.New(explainFailure(status))
	}
	a.withdrawAccess(ctx, status.ID)
	return status.LastOperation.Outcome, nil
}

func printCollected(p *page, results []collected) {
	for _, r := range results {
		if r.Gone {
			p.line("%s", strings.Join(append([]string{"Cluster " + r.Name + " is deleted."}, listKept(r.Kept)...), "\n"))
		}
	}
}
