package activities

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/preflight"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/survey"
	"github.com/slipway/slipway/internal/timing"
)

// Question asks what an intent would take.
type Question struct {
	Record state.Record `json:"record"`
	Intent plan.Intent  `json:"intent"`
	// Price asks for the cost too.
	Price bool `json:"price,omitempty"`
	// Patient gives a cluster that was just mended the time to come back.
	Patient bool `json:"patient,omitempty"`
}

// Assessment is the desired cluster, pinned, with the way there.
type Assessment struct {
	Cluster state.Cluster `json:"cluster"`
	Plan    plan.Plan     `json:"plan"`
}

// Assess looks at what exists, plans the change and runs its preflight. It changes nothing.
func (a *Activities) Assess(ctx context.Context, q Question) (answer Assessment, err error) {
	hetzner, err := a.hetzner(ctx, q.Record.Cluster)
	if err != nil {
		return answer, err
	}
	var prices cloud.Prices
	var pricing errgroup.Group
	if q.Price {
		pricing.Go(func() (err error) { prices, err = hetzner.Prices(ctx); return err })
	}
	if t := q.Record.Cluster.Settings.Timing(); q.Patient {
		// The plan itself says what is still wrong.
		_ = timing.Poll(ctx, t.Look, t.Boot, func() error {
			if answer, _, err := a.draft(ctx, q); err == nil && answer.Plan.Blocked != "" {
				return errors.New(answer.Plan.Blocked)
			}
			return nil
		})
	}
	answer, found, err := a.draft(ctx, q)
	if err != nil {
		return answer, err
	}
	var warnings []string
	change := preflight.Change{Before: q.Record.Cluster, After: answer.Cluster, Plan: answer.Plan}
	if answer.Cluster.Pins, warnings, err = preflight.Run(ctx, change, hetzner, a.cache); err != nil {
		return answer, err
	}
	answer.Plan.Warnings = append(answer.Plan.Warnings, warnings...)
	if err = pricing.Wait(); err == nil && q.Price {
		answer.Plan.Cost = survey.Cost(prices, found, &q.Record, answer.Cluster, answer.Plan)
	}
	return answer, err
}

// draft is an assessment before its preflight.
func (a *Activities) draft(ctx context.Context, q Question) (answer Assessment, found survey.Findings, err error) {
	desired, err := plan.Desire(&q.Record, q.Intent, time.Now())
	if err != nil {
		return answer, found, err
	}
	release, warning, err := preflight.Release(ctx, desired)
	if err != nil {
		return answer, found, err
	}
	d, err := distro.For(desired.Spec.Kubernetes.Distribution)
	if err != nil {
		return answer, found, err
	}
	hetzner, err := a.hetzner(ctx, desired)
	if err != nil {
		return answer, found, err
	}
	if found, err = survey.Take(ctx, a.door, hetzner, &q.Record, desired); err != nil {
		return answer, found, err
	}
	desired.Pins.Release, desired.Infra = release, found.Hetzner.Infra
	found.Addons = addons.Describe(desired, addons.For(desired, d.Traits()))
	if answer.Plan, err = plan.New(&q.Record, &desired, found.Seen, q.Intent); warning != "" {
		answer.Plan.Warnings = append(answer.Plan.Warnings, warning)
	}
	answer.Cluster = desired
	return answer, found, err
}
