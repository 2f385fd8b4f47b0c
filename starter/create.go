package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

type createFlags struct {
	file                  *string
	detach, keepOnFailure bool
}

func (a *app) createCommand() *cobra.Command {
	var flags createFlags
	cmd := &cobra.Command{
		Use:   "create [NAME] [-f FILE]",
		Short: "Create a cluster, or leave nothing behind",
		Long: `Create a cluster and add it to your kubeconfig. If a step fails for good, everything is undone.

With no file you get one control plane and two workers of the cheapest fit type in stock.
NAME replaces the file's name. With neither, the name is made up.`,
		Example: `  slipway create
  slipway create -f cluster.yaml
  slipway create staging -f cluster.yaml --detach`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("file") && *flags.file == "" {
				return badInput{errors.New("--file is empty: name a cluster file, or leave the flag out for the default cluster")}
			}
			return a.create(cmd.Context(), args, flags)
		},
	}
	flags.file = fileFlag(cmd)
	flags.register(cmd)
	return cmd
}

func (f *createFlags) register(cmd *cobra.Command) {
	detachFlag(cmd, &f.detach)
	cmd.Flags().BoolVar(&f.keepOnFailure, "keep-on-failure", false, "keep a failed create for a closer look; it is billed until you delete it, and apply resumes it")
}

func detachFlag(cmd *cobra.Command, detach *bool) {
	cmd.Flags().BoolVar(detach, "detach", false, "start the operation and do not follow it")
}

func (a *app) create(ctx context.Context, args []string, flags createFlags) error {
	var desired clusterFile
	var err error
	if *flags.file != "" {
		if desired, err = a.loadFile(*flags.file); err != nil {
			return err
		}
	}
	name := cmp.Or(desired.Name, spec.RandomName())
	if len(args) > 0 {
		name = args[0]
	}
	if err := spec.CheckName(name); err != nil {
		return badInput{err}
	}
	settings, err := a.settings()
	if err != nil {
		return err
	}
	if *flags.file == "" {
		if desired.Cluster, err = a.defaultCluster(ctx, settings); err != nil {
			return err
		}
	}
	desired.Name = name
	return a.launch(ctx, desired, settings, flags)
}

// launch starts a new cluster's workflow.
func (a *app) launch(ctx context.Context, desired clusterFile, settings state.Settings, flags createFlags) error {
	in, err := desired.input(settings)
	if err != nil {
		return err
	}
	in.Envelope.KeepOnFailure = flags.keepOnFailure

	c, _, err := a.find(ctx, desired.Name)
	if err != nil && !errors.Is(err, errNoCluster) {
		return err
	}
	if err := c.start(ctx, in, enums.WORKFLOW_ID_CONFLICT_POLICY_FAIL); temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return fmt.Errorf("the name is taken: there is a cluster %s. Choose another name, or see `slipway status %[1]s`", c.name)
	} else if err != nil {
		return err
	}
	a.note("Creating %s: %s.", c.name, describe(desired.Cluster))
	if flags.detach {
		return a.detach(ctx, c)
	}
	return a.followTo(ctx, c, firstEnds)
}

// defaultCluster is the smallest cluster that is comfortable to use. It fits a new account's quota.
func (a *app) defaultCluster(ctx context.Context, settings state.Settings) (spec.Cluster, error) {
	project, err := a.project(settings)
	if err != nil {
		return spec.Cluster{}, err
	}
	offer, err := project.Offer(ctx)
	if err != nil {
		return spec.Cluster{}, err
	}
	t, err := offer.Cheapest("eu-central", 2, 4)
	if err != nil {
		return spec.Cluster{}, err
	}
	return spec.Parse(fmt.Appendf(nil, `
location: %q
pools:
  - {name: control, role: control-plane, type: %[2]q}
  - {name: worker, type: %[2]q, count: 2}
`, t.Location, t.Name))
}

// project is for reading only.
func (a *app) project(settings state.Settings) (*cloud.Project, error) {
	key, err := a.key()
	if err != nil {
		return nil, err
	}
	return new(cloud.Projects).Open(key, settings)
}
