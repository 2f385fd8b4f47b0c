package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// PlanType is the workflow type of Plan.
const PlanType = "Plan"

// PlanInput is a change to think through. For a cluster that does not exist, the record has only a name and settings.
type PlanInput struct {
	Record state.Record `json:"record"`
	Intent plan.Intent  `json:"intent"`
}

// Plan says what a change would do and cost. It changes nothing, and runs beside the cluster's own workflow.
func Plan(ctx workflow.Context, in PlanInput) (plan.Summary, error) {
	c := &in.Record.Cluster
	ctx = withTiming(ctx, c.Settings.Timing())
	var err error
	if c.ID == "" {
		application := activities.Application{Name: c.Spec.Name, File: in.Intent.File, Settings: c.Settings, Secrets: in.Intent.Secrets}
		*c, err = get(ctx, step{"check the cluster file", checking}, act.Admit, application)
	}
	var answer activities.Assessment
	if err == nil {
		answer, err = get(ctx, step{"preflight", checking}, act.Assess, activities.Question{Record: in.Record, Intent: in.Intent, Price: true})
	}
	return answer.Plan.Summary, Outcome{Failure: failureOf("", err)}.err()
}
