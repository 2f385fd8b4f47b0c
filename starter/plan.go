package starter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

func (a *app) planCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:     "plan -f FILE",
		Short:   "Show what apply would do, and what that costs",
		Long:    "Run the preflight, and show what apply would add, change, restart, replace and remove. This changes nothing.",
		Example: "  slipway plan -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	path := requiredFileFlag(cmd)
	forceFlag(cmd, &force)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		desired, err := a.loadFile(*path)
		if err != nil {
			return err
		}
		if desired.Name == "" {
			desired.Name = spec.RandomName()
		}
		_, record, err := a.openOrBlank(ctx, desired.Name)
		if err != nil {
			return err
		}
		summary, err := a.planFile(ctx, record, desired, force)
		if err != nil {
			return err
		}
		return report(a, summary, func(p *page) { printPlan(p, summary) })
	}
	return cmd
}

// openOrBlank gives a cluster that does not exist a record with only its name and this shell's settings.
func (a *app) openOrBlank(ctx context.Context, name string) (cluster, state.Record, error) {
	c, record, err := a.openRecord(ctx, name)
	if errors.Is(err, errNoCluster) {
		record.Cluster.Spec.Name = name
		record.Cluster.Settings, err = a.settings()
	}
	return c, record, err
}

func forceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVar(force, "force", false, "remove a node whatever blocks its drain: disruption budgets, bare pods and local volumes")
}

func (a *app) planFile(ctx context.Context, record state.Record, desired clusterFile, force bool) (plan.Summary, error) {
	file, err := json.Marshal(desired.Cluster)
	if err != nil {
		return plan.Summary{}, err
	}
	in := workflows.PlanInput{Record: record, Intent: plan.Intent{File: file, Secrets: desired.secrets, Consent: plan.Consent{Force: force}}}
	summary, err := ask[plan.Summary](ctx, a, record, workflows.PlanType, in)
	if err != nil {
		return summary, fmt.Errorf("the file cannot be applied to %s: %w", desired.Name, err)
	}
	return summary, nil
}

// ask runs a workflow that only reads, beside the cluster's own.
func ask[Answer, Question any](ctx context.Context, a *app, record state.Record, workflowType string, in Question) (answer Answer, err error) {
	run, err := a.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: fmt.Sprintf("%s-%s-%s", strings.ToLower(workflowType), record.Cluster.Spec.Name, secret.Random(8)), TaskQueue: workflows.TaskQueue,
		// No one waits for an answer that no worker took up.
		WorkflowExecutionTimeout: record.Cluster.Settings.Timing().Attempt,
	}, workflowType, in)
	if err != nil {
		return answer, err
	}
	if err := run.Get(ctx, &answer); err != nil {
		return answer, workflows.OutcomeOf(strings.ToLower(workflowType), err).Failure
	}
	return answer, nil
}

var actionSigns = map[plan.Action]string{plan.Remove: "-", plan.Replace: "±", plan.Add: "+", plan.Restart: "↻", plan.Update: "~"}

func printPlan(p *page, s plan.Summary) {
	if len(s.Changes) == 0 {
		p.line("No changes: %s is as the file says.", s.Name)
	} else {
		p.line("Plan for %s:", s.Name)
	}
	for _, change := range s.Changes {
		p.line("  %s %s\t%s\t%s", actionSigns[change.Action], change.Action, change.Subject, change.Detail)
	}
	if cost := s.Cost; cost.Before == cost.After {
		p.line("Monthly cost: %.2f %s, before tax.", cost.After, cost.Currency)
	} else {
		p.line("Monthly cost: %.2f %s now, %.2f after (%+.2f), before tax.", cost.Before, cost.Currency, cost.After, cost.After-cost.Before)
	}
	if s.Blocked != "" {
		p.line("Warning: %s. Until that is over, only changes at Hetzner are made. %s", s.Blocked, s.Remedy)
	}
	for _, warning := range s.Warnings {
		p.line("Warning: %s.", warning)
	}
}
