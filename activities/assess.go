package activities

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/preflight"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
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
	hetzner, err := a.unfenced(ctx, q.Record.Cluster)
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
	if err := a.checkWhole(ctx, q, answer); err != nil {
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
	if err := a.keepSecrets(&desired, q.Record.Cluster); err != nil {
		return answer, found, err
	}
	var upgradeTo, warning string
	if desired.Pins.Release == "" {
		desired.Pins.Release, err = preflight.FirstRelease(ctx, desired)
	} else if q.Intent.File != nil {
		upgradeTo, warning, err = preflight.Wanted(ctx, &q.Record, desired.Spec)
	}
	if err != nil {
		return answer, found, err
	}
	d, err := distro.For(desired.Spec.Kubernetes.Distribution)
	if err != nil {
		return answer, found, err
	}
	if found, err = a.survey(ctx, &q.Record, desired); err != nil {
		return answer, found, err
	}
	desired.Infra, found.UpgradeTo = found.Hetzner.Infra, upgradeTo
	found.Addons = addons.Describe(desired, addons.For(desired, d.Traits()))
	if answer.Plan, err = plan.New(&q.Record, &desired, found.Seen, q.Intent); warning != "" {
		answer.Plan.Warnings = append(answer.Plan.Warnings, warning)
	}
	answer.Cluster = desired
	return answer, found, err
}

// survey reads the owner's label too, so it needs no fence.
func (a *Activities) survey(ctx context.Context, r *state.Record, desired state.Cluster) (found survey.Findings, err error) {
	hetzner, err := a.unfenced(ctx, desired)
	if err != nil {
		return found, err
	}
	asked := time.Now()
	if found, err = survey.Take(ctx, a.door, hetzner, r, desired); err == nil {
		a.leaseOf(desired).renew(asked)
	}
	return found, err
}

// keepSecrets puts the sealed value on record in place of one that only looks new: no two seals are alike.
func (a *Activities) keepSecrets(desired *state.Cluster, current state.Cluster) error {
	secrets := secret.Opener{Key: a.key}
	for key, value := range desired.Secrets {
		if secrets.Open(value) == secrets.Open(current.Secrets[key]) {
			desired.Secrets[key] = current.Secrets[key]
		}
	}
	return secrets.Err
}

// checkWhole checks what only a whole file can ask for: the downloads of an upgrade, and a bucket that is new.
func (a *Activities) checkWhole(ctx context.Context, q Question, answer Assessment) error {
	if to := answer.Plan.UpgradeTo; to != "" {
		if _, err := preflight.Hops(ctx, &q.Record, spec.BareVersion(to)); err != nil {
			return err
		}
	}
	before, after := q.Record.Cluster, answer.Cluster
	if before.Keys.Exist() && reflect.DeepEqual(before.Spec.Backups.S3, after.Spec.Backups.S3) && maps.Equal(before.Secrets, after.Secrets) {
		return nil
	}
	_, err := a.inBucket(ctx, after)
	return err
}
