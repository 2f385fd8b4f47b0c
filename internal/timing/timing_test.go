package timing_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/timing"
)

var errNotYet = errors.New("not yet")

func TestDeadlinesKeepTheirOrderAtEveryScale(t *testing.T) {
	require.Equal(t, timing.New(1), timing.New(0))
	for scale := 1e-6; scale <= 100; scale *= 1.5 {
		v := timing.New(scale)
		for field, value := range reflect.ValueOf(v).Fields() {
			require.False(t, value.IsZero(), "%s at %g", field.Name, scale)
		}
		require.Greater(t, v.Attempt, max(v.Heartbeat, v.Request, v.Action, v.Busy, v.Boot, v.Job, v.Start, v.Ready, v.Drain), scale)
		require.Greater(t, v.Ready, v.Rollout, scale)
		require.LessOrEqual(t, v.FirstRetry, min(v.SlowestRetry, v.SlowestUndo), scale)
	}
}

func TestPollGivesUpWithTheLastCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := timing.Poll(t.Context(), time.Second, time.Minute, func() error { return errNotYet })
		require.ErrorIs(t, err, timing.ErrDeadline)
		require.ErrorIs(t, err, errNotYet)
		require.EqualError(t, err, "gave up after 1m0s: not yet")
	})
}

func TestPollLooksAgainAfterASuspension(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slept := false
		require.NoError(t, timing.Poll(t.Context(), time.Second, time.Minute, func() error {
			if slept {
				return nil
			}
			time.Sleep(time.Hour)
			slept = true
			return errNotYet
		}))
	})
}

func TestACancelledPollIsNoMissedDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		require.Equal(t, context.Canceled, timing.Poll(ctx, time.Hour, time.Minute, func() error { return errNotYet }))
		require.Equal(t, context.Canceled, timing.Poll(ctx, time.Hour, -time.Minute, func() error { return errNotYet }))
	})
}
