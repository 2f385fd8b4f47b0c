package starter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.temporal.io/api/enums/v1"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

func (a *app) deleteCommand() *cobra.Command {
	var deletion workflows.Deletion
	var detach bool
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a cluster",
		Long: `Delete a cluster, the load balancers that it made for its Services, and its kubeconfig entry.
Volumes are kept and listed. No node needs to be alive.

With --id, a cluster that has no record here is found by its labels, in the project of this shell's token.`,
		Example: `  slipway delete staging
  slipway delete staging --yes --delete-volumes
  slipway delete staging --id ID    # the ID that "slipway list --cloud" shows`,
		Args: func(cmd *cobra.Command, args []string) error {
			if deletion.ByLabels = cmd.Flags().Changed("id"); deletion.ByLabels {
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), strings.Join(args, "")
			begin := a.deleteRecorded
			if deletion.ByLabels {
				begin = a.deleteByID
			}
			c, err := begin(ctx, name, &deletion)
			if err != nil {
				return err
			}
			if detach {
				a.withdrawAccess(ctx, deletion.ID)
				return a.detach(ctx, c)
			}
			return a.followTo(ctx, c, isIdle)
		},
	}
	cmd.Flags().StringVar(&deletion.ID, "id", "", "delete by labels alone the cluster with this ID")
	cmd.Flags().BoolVar(&deletion.DeleteVolumes, "delete-volumes", false, "also delete the cluster's volumes, and the data on them")
	detachFlag(cmd, &detach)
	return cmd
}

func (a *app) deleteRecorded(ctx context.Context, name string, deletion *workflows.Deletion) (cluster, error) {
	c, record, err := a.openRecord(ctx, name)
	if err != nil {
		return c, err
	}
	deletion.ID = record.Cluster.ID
	if record.IsProtected() {
		return c, fmt.Errorf("cluster %s is protected. Apply its file without `protect` first", name)
	}
	if err := a.confirmDeletion(ctx, name, count(len(record.Nodes), "server"), *deletion); err != nil {
		return c, err
	}
	_, err = c.request(ctx, workflows.DeleteRequest, deletion)
	return c, err
}

// deleteByID goes through the cluster's own workflow if there is one, which would otherwise outlive it.
func (a *app) deleteByID(ctx context.Context, name string, deletion *workflows.Deletion) (cluster, error) {
	recorded, err := a.recorded(ctx)
	if err != nil {
		return cluster{}, err
	}
	matches := func(otherName, otherID string) bool {
		return otherID == deletion.ID && (name == "" || name == otherName)
	}
	if i := slices.IndexFunc(recorded, func(s workflows.Status) bool { return matches(s.Name, s.ID) }); i >= 0 {
		return a.deleteRecorded(ctx, recorded[i].Name, deletion)
	}
	found, err := a.inProject(ctx)
	if err != nil {
		return cluster{}, err
	}
	i := slices.IndexFunc(found, func(f cloud.Found) bool { return matches(f.Name, f.ID) })
	if i < 0 {
		return cluster{}, fmt.Errorf("the project has no cluster %s with the ID %q. `slipway list --cloud` shows names and IDs", name, deletion.ID)
	}
	if err := a.confirmDeletion(ctx, found[i].Name, summarize(found[i].Resources), *deletion); err != nil {
		return cluster{}, err
	}
	return a.deleteStray(ctx, found[i], *deletion)
}

func (a *app) deleteStray(ctx context.Context, stray cloud.Found, deletion workflows.Deletion) (cluster, error) {
	settings, err := a.settings()
	if err != nil {
		return cluster{}, err
	}
	record := state.Record{Version: state.FormatVersion, Phase: state.Deleting, Cluster: state.Cluster{ID: stray.ID, Settings: settings}}
	record.Cluster.Spec.Name = stray.Name
	// Its name may belong to another cluster here by now.
	c := cluster{temporal: a.temporal, name: stray.Name, workflowID: "stray-" + stray.ID}
	memory := workflows.Memory{Record: record, Stray: true, Deletion: &deletion}
	return c, c.start(ctx, workflows.Input{Envelope: workflows.Envelope{Memory: &memory}}, enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING)
}

func (a *app) confirmDeletion(ctx context.Context, name, contents string, deletion workflows.Deletion) error {
	return a.confirm(ctx, fmt.Sprintf("This deletes cluster %s (%s).\nWith the servers go etcd, and so every Kubernetes object, and all data on their disks, backups too. Those in S3 are kept.\n%s",
		name, contents, volumesFate(deletion.DeleteVolumes)), name)
}

func volumesFate(deleted bool) string {
	if deleted {
		return "Hetzner volumes are deleted too, with all their data."
	}
	return "Hetzner volumes are kept."
}
