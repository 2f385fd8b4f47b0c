package starter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

func (a *app) backupCommand() *cobra.Command {
	return a.requestCommand(workflows.BackupRequest, &cobra.Command{
		Use:     "backup NAME",
		Short:   "Take a snapshot of etcd now",
		Long:    "Take a snapshot of etcd now, on a control plane, and copy it to S3 if the cluster has a bucket. It holds every Kubernetes object, and no volume's data.",
		Example: "  slipway backup prod",
	})
}

func (a *app) backupsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backups NAME",
		Short:   "List a cluster's snapshots, newest first",
		Example: "  slipway backups prod",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, record, err := a.openRecord(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			stock, err := a.backups(cmd.Context(), record)
			if err != nil {
				return err
			}
			return report(a, stock.Backups, func(p *page) {
				p.line("NAME\tTAKEN\tSIZE\tWHERE")
				for _, b := range stock.Backups {
					p.line("%s\t%s\t%.1f MiB\t%s", b.Name, localTime(b.TakenAt), float64(b.Size)/(1<<20), whereabouts(b))
				}
			})
		},
	}
}

func (a *app) backups(ctx context.Context, record state.Record) (workflows.Stock, error) {
	stock, err := ask[workflows.Stock](ctx, a, record, workflows.ListBackupsType, record)
	if len(stock.Silent) > 0 {
		a.note("Warning: no answer from %s.", strings.Join(stock.Silent, ", "))
	}
	if stock.BucketError != "" {
		a.note("Warning: no answer from S3: %s.", stock.BucketError)
	}
	return stock, err
}

func whereabouts(b backup.Backup) string {
	switch {
	case b.Node == "":
		return "S3"
	case b.InS3:
		return b.Node + " and S3"
	}
	return b.Node
}

func (a *app) restoreCommand() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use:   "restore NAME BACKUP",
		Short: "Bring etcd back to a snapshot",
		Long: `Bring every Kubernetes object back to a snapshot that "slipway backups" lists. The present state is saved first if it can be.
Control planes that are gone or do not answer are replaced, so with a backup in S3 this also works when all are lost.`,
		Example: "  slipway restore prod 20270103-060000-prod-control-1-scheduled",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.restore(cmd.Context(), args[0], args[1], detach)
		},
	}
	detachFlag(cmd, &detach)
	return cmd
}

func (a *app) restore(ctx context.Context, name, backupName string, detach bool) error {
	c, record, err := a.openRecord(ctx, name)
	if err != nil {
		return err
	}
	stock, err := a.backups(ctx, record)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(stock.Backups, func(b backup.Backup) bool { return b.Name == backupName })
	if i < 0 {
		return fmt.Errorf("cluster %s has no backup %q. `slipway backups %[1]s` lists them", name, backupName)
	}
	warning := fmt.Sprintf("This takes every Kubernetes object of %s back to %s. The API is down meanwhile, and the control planes reboot.\n"+
		"A control plane that does not answer is deleted, with all that is on its disk, and replaced.", name, localTime(stock.Backups[i].TakenAt))
	if err := a.confirm(ctx, warning, name); err != nil {
		return err
	}
	return a.submit(ctx, c, detach, workflows.RestoreRequest, workflows.Restoration{Backup: backupName})
}
