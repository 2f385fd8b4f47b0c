package starter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

type recoverFlags struct{ id, node, sshKey string }

func (a *app) recoverCommand() *cobra.Command {
	var flags recoverFlags
	cmd := &cobra.Command{
		Use:   "recover NAME",
		Short: "Take charge of a cluster whose record is lost",
		Long: `Take charge of a cluster with only this shell's Hetzner token. Each control plane keeps a copy of the record.
It is read with your own SSH key if a control plane takes that. Otherwise, after asking, one control plane
is started in Hetzner's rescue system for a few minutes. Any engine that had the cluster stands down.`,
		Example: "  slipway recover prod\n  slipway recover prod --ssh-key ~/.ssh/ops",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.recover(cmd.Context(), args[0], flags) },
	}
	cmd.Flags().StringVar(&flags.sshKey, "ssh-key", "", "your private key; by default those of your SSH agent and of ~/.ssh are tried")
	cmd.Flags().StringVar(&flags.node, "node", "", "the control plane to read the record from; by default the oldest")
	cmd.Flags().StringVar(&flags.id, "id", "", "the cluster's ID, if the project has several of that name")
	return cmd
}

func (a *app) recover(ctx context.Context, name string, flags recoverFlags) error {
	keys, closeAgent, err := environment.SSHKeys(flags.sshKey)
	if err != nil {
		return badInput{err}
	}
	defer closeAgent()
	found, err := a.findInProject(ctx, name, flags.id)
	if err != nil {
		return err
	}
	former, err := a.formerRecord(ctx, found)
	if err != nil {
		return err
	}
	if former != nil {
		// Its keys still open the control planes, which have the rest.
		return a.takeOver(ctx, found, *former, former)
	}
	account := state.Cluster{ID: found.ID, Spec: spec.Cluster{Name: name}}
	if account.Settings, err = a.settings(); err != nil {
		return err
	}
	controlPlanes, err := a.controlPlanesOf(ctx, account, flags.node)
	if err != nil {
		return err
	}
	key, err := a.key()
	if err != nil {
		return err
	}
	if len(keys) > 0 {
		record, err := access.ReadRecord(ctx, key, account, controlPlanes, keys)
		if err == nil {
			return a.takeOver(ctx, found, record, nil)
		}
		a.note("Your own SSH keys did not get the record: %v.", err)
	}
	account.Charge, account.Keys.SSHSeed = newCharge(), key.Seal(secret.Random(52))
	return a.recoverByRescue(ctx, a.cluster(name), workflows.RecoverInput{Cluster: account, Node: controlPlanes[0]})
}

func (a *app) findInProject(ctx context.Context, name, id string) (cloud.Found, error) {
	found, err := a.inProject(ctx)
	if err != nil {
		return cloud.Found{}, err
	}
	found = slices.DeleteFunc(found, func(f cloud.Found) bool { return f.Name != name || f.OnlyVolumes() || id != "" && f.ID != id })
	if len(found) != 1 {
		return cloud.Found{}, fmt.Errorf("the project has %s named %s. `slipway list --cloud` shows names, and the IDs that --id takes", count(len(found), "cluster"), name)
	}
	return found[0], nil
}

func (a *app) controlPlanesOf(ctx context.Context, account state.Cluster, only string) ([]state.Node, error) {
	project, err := a.project(account.Settings)
	if err != nil {
		return nil, err
	}
	nodes, err := project.Cluster(account).ControlPlanes(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(nodes) == 0:
		return nil, errors.New("no control plane is left to read the record from. If the cluster had backups in S3, `slipway state import` takes the state.age beside them")
	case only == "":
		return nodes, nil
	}
	i := slices.IndexFunc(nodes, func(n state.Node) bool { return n.Name == only })
	if i < 0 {
		return nil, badInput{fmt.Errorf("--node must be one of %s", strings.Join(state.Names(nodes), ", "))}
	}
	return nodes[i : i+1], nil
}

func (a *app) recoverByRescue(ctx context.Context, c cluster, in workflows.RecoverInput) error {
	warning := fmt.Sprintf("This shuts control plane %s down, reads its disk from Hetzner's rescue system and starts it again.\n"+
		"For those minutes the API is down, unless most of the control planes are others and healthy.", in.Node.Name)
	if err := a.confirm(ctx, warning, c.name); err != nil {
		return err
	}
	// A second command finds the first one's workflow, and waits for that.
	run, err := a.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: "recover-" + in.Cluster.ID, TaskQueue: workflows.TaskQueue}, workflows.RecoverType, in)
	if err != nil {
		return err
	}
	a.note("Reading the record from %s.", in.Node.Name)
	switch err := run.Get(ctx, nil); {
	case ctx.Err() != nil:
		return fmt.Errorf("stopped watching, but the recovery goes on. `slipway list` shows %s when it is done", c.name)
	case err != nil:
		return fmt.Errorf("the recovery of %s failed at %w", c.name, workflows.OutcomeOf("recover", err).Failure)
	}
	return a.followTo(ctx, c, firstEnds)
}
