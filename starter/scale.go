package starter

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

func (a *app) scaleCommand() *cobra.Command {
	var force, detach bool
	cmd := &cobra.Command{
		Use:   "scale NAME POOL COUNT",
		Short: "Change a pool's size",
		Long: `Change a pool's size. Scaling in takes unhealthy nodes first, and drains each within its pods' disruption budgets.
If nodes fail to come up, only those are undone. Control planes change one at a time, and their count must be odd.`,
		Example: "  slipway scale prod web 5\n  slipway scale prod web 0 --yes",
		Args:    cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			size, err := strconv.Atoi(args[2])
			if err != nil || size < 0 {
				return badInput{fmt.Errorf("the count must be a whole number, 0 or more, not %q", args[2])}
			}
			c, record, err := a.openRecord(ctx, args[0])
			if err != nil {
				return err
			}
			if warning := scaleWarning(&record, args[1], size); warning != "" {
				if err := a.confirm(ctx, warning, c.name); err != nil {
					return err
				}
			}
			return a.submit(ctx, c, detach, workflows.ScaleRequest, workflows.Scaling{Pool: args[1], Count: &size, Force: force})
		},
	}
	forceFlag(cmd, &force)
	detachFlag(cmd, &detach)
	return cmd
}

const apiMoves = "The API's address moves, so kubeconfigs on other machines must be made again."

// scaleWarning is empty for a change that loses nothing, and for one that the cluster is going to refuse.
func scaleWarning(r *state.Record, name string, size int) (warning string) {
	file := r.Cluster.Spec
	pool, exists := file.Pool(name)
	controlPlanes := file.Count(spec.ControlPlane) - pool.Count + size
	if !exists || pool.Role == spec.ControlPlane && controlPlanes%2 == 0 {
		return ""
	}
	if has := max(pool.Count, len(r.InPool(name))); size < has {
		warning = fmt.Sprintf("This drains and deletes %s of pool %s, with all that is on their disks.\n", count(has-size, "node"), name)
	}
	if pool.Role == spec.ControlPlane && file.HasLoadBalancer() != (controlPlanes > 1) {
		warning += apiMoves
	}
	return strings.TrimSpace(warning)
}

func (a *app) replaceCommand() *cobra.Command {
	var force, detach bool
	cmd := &cobra.Command{
		Use:     "replace NAME NODE",
		Short:   "Swap a node for a new one",
		Long:    "Swap a node for a new one, which has a new name. The old one is drained and deleted once the new one is Ready.",
		Example: "  slipway replace prod prod-web-2",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			c, record, err := a.openRecord(ctx, args[0])
			if err != nil {
				return err
			}
			node, err := findNode(&record, args[1])
			if err != nil {
				return err
			}
			warning := fmt.Sprintf("This drains and deletes node %s, with all that is on its disk.", node.Name)
			if node.IsControlPlane() && node.Addresses == record.Cluster.API {
				warning += "\n" + apiMoves
			}
			if err := a.confirm(ctx, warning, c.name); err != nil {
				return err
			}
			return a.submit(ctx, c, detach, workflows.ReplaceRequest, workflows.Replacement{Node: node.Name, Force: force})
		},
	}
	forceFlag(cmd, &force)
	detachFlag(cmd, &detach)
	return cmd
}

// findNode takes a node's name with or without the cluster's before it.
func findNode(r *state.Record, name string) (state.Node, error) {
	cluster := r.Cluster.Spec.Name
	if node := cmp.Or(r.Node(name), r.Node(cluster+"-"+name)); node.Name != "" {
		return node, nil
	}
	return state.Node{}, fmt.Errorf("cluster %s has no node %q. `slipway status %[1]s` lists them", cluster, name)
}
