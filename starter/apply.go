package starter

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

func (a *app) applyCommand() *cobra.Command {
	var flags createFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create a cluster, or bring it to its file",
		Long: `Create the cluster that the file names, or bring it to the file. This also mends what was changed
at Hetzner, and resumes a create that was kept. It shows the plan, and asks before it destroys anything,
moves the API's address or undoes a scale.`,
		Example: "  slipway apply -f cluster.yaml\n  slipway apply -f cluster.yaml --yes",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.apply(cmd.Context(), flags, force) },
	}
	flags.file = requiredFileFlag(cmd)
	flags.register(cmd)
	forceFlag(cmd, &force)
	return cmd
}

func (a *app) apply(ctx context.Context, flags createFlags, force bool) error {
	desired, err := a.loadFile(*flags.file)
	if err != nil {
		return err
	}
	if desired.Name == "" {
		return badInput{fmt.Errorf("%s has no name, so each apply would make another cluster: add one, as in `name: prod`", *flags.file)}
	}
	c, record, err := a.openOrBlank(ctx, desired.Name)
	if err != nil {
		return err
	}
	consent := plan.Consent{Force: force, Yes: a.yes}
	// A cluster in mid-create has nothing to plan against yet. Its turn comes after that, and it refuses what would need a yes.
	if record.Phase != state.Creating && !record.Dismantled {
		if consent.Approved, err = a.approve(ctx, record, desired, force); err != nil {
			return err
		}
	}
	if record.Cluster.ID == "" {
		return a.launch(ctx, desired, record.Cluster.Settings, flags)
	}
	in, err := desired.input(state.Settings{})
	if err != nil {
		return err
	}
	in.Envelope.Consent = consent
	return a.submit(ctx, c, flags.detach, workflows.ApplyRequest, in)
}

// approve shows the plan, and returns its hazards once the user has agreed to them.
func (a *app) approve(ctx context.Context, record state.Record, desired clusterFile, force bool) (hazards []string, err error) {
	summary, err := a.planFile(ctx, record, desired, force)
	if err != nil {
		return nil, err
	}
	var text page
	printPlan(&text, summary)
	a.note("%s", strings.TrimSuffix(text.aligned(), "\n"))
	if len(summary.Hazards) > 0 {
		err = a.confirm(ctx, "If you go ahead:\n  "+strings.Join(summary.Hazards, "\n  "), desired.Name)
	}
	return summary.Hazards, err
}
