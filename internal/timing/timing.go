// Package timing holds every deadline, back-off and poll interval in one value.
package timing

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Timing is slipway's patience. New gives the values.
type Timing struct {
	// Heartbeat is how long a dead worker goes unnoticed.
	Heartbeat time.Duration
	// Attempt bounds one attempt at a step, above every deadline below.
	Attempt time.Duration
	// FirstRetry doubles up to SlowestRetry, or to SlowestUndo when removing.
	FirstRetry, SlowestRetry, SlowestUndo time.Duration

	// Request bounds one exchange with Hetzner or Kubernetes, and Connect one SSH login.
	Request, Connect time.Duration
	// KeepAlive is how long a silent SSH connection is trusted.
	KeepAlive time.Duration

	// ActionPoll is paid for in Hetzner requests; NodePoll is free.
	ActionPoll, NodePoll time.Duration
	// Watch is how often the command line asks for progress.
	Watch time.Duration
	// Refill is the time in which Hetzner's rate limit gives one request back.
	Refill time.Duration

	// Action bounds a Hetzner action, and Busy the wait for a resource that is locked or in use.
	Action, Busy time.Duration
	// Boot bounds the wait for SSH, Job one script on a node and Start a control plane's API.
	Boot, Job, Start time.Duration
	// Ready is longer than Rollout, so that a stuck addon is not blamed on the nodes that wait for it.
	Rollout, Ready time.Duration
	// Drain bounds moving the pods off a node.
	Drain time.Duration
	// Survey bounds asking a cluster that may be dead what it has made.
	Survey time.Duration

	// Look is how often an idle cluster is looked at, and Watchdog how long that may have stopped unnoticed.
	Look, Watchdog time.Duration
	// Repair is how long a node may be NotReady before it is replaced, and Unneeded how long it may be idle.
	Repair, Unneeded time.Duration
	// Rest is the pause after an operation that slipway began by itself has failed. It doubles with each failure.
	Rest time.Duration
	// Audit is how often an idle cluster's backups, certificates and owner are looked at.
	Audit time.Duration
	// Lease is how long an engine goes on without checking that it is still in charge.
	Lease time.Duration

	scale float64
}

// Overdue is how old the newest backup may be, if one is taken every so often.
func (t Timing) Overdue(every time.Duration) time.Duration {
	return time.Duration(float64(every+every/2)*t.scale) + t.Audit
}

// New multiplies the defaults by scale; zero means one.
// Limits on the worker's own work have a floor, since no scale makes its processor faster.
func New(scale float64) Timing {
	if scale == 0 {
		scale = 1
	}
	scaled := func(d, floor time.Duration) time.Duration { return max(time.Duration(float64(d)*scale), floor) }
	const ms, s, m = time.Millisecond, time.Second, time.Minute
	return Timing{
		Heartbeat:    scaled(12*s, 4*s),
		Attempt:      scaled(40*m, 3*m),
		FirstRetry:   scaled(s, 10*ms),
		SlowestRetry: scaled(m, 100*ms),
		SlowestUndo:  scaled(5*m, 100*ms),
		Request:      scaled(2*m, 20*s),
		Connect:      scaled(10*s, 5*s),
		KeepAlive:    scaled(15*s, 5*s),
		ActionPoll:   scaled(1500*ms, 10*ms),
		NodePoll:     scaled(250*ms, 25*ms),
		Watch:        scaled(300*ms, 100*ms),
		Refill:       scaled(s, 0),
		Action:       scaled(15*m, 20*s),
		Busy:         scaled(3*m, 3*s),
		Boot:         scaled(5*m, 8*s),
		Job:          scaled(20*m, 30*s),
		Start:        scaled(5*m, 8*s),
		Rollout:      scaled(6*m, 10*s),
		Ready:        scaled(10*m, 20*s),
		Drain:        scaled(5*m, 4*s),
		Survey:       scaled(3*s, s),
		Look:         scaled(10*s, 500*ms),
		Watchdog:     scaled(m, 4*s),
		Repair:       scaled(5*m, 4*s),
		Unneeded:     scaled(10*m, 4*s),
		Rest:         scaled(5*m, 4*s),
		Audit:        scaled(5*m, 4*s),
		Lease:        scaled(10*s, s),
		scale:        scale,
	}
}

// Sleep waits for d or for the context to end.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// ErrDeadline is in the chain of Poll's error when time ran out.
var ErrDeadline = errors.New("gave up")

// Poll calls check until it returns nil, and otherwise returns its last error.
// The last check begins after the deadline, so time spent suspended is no failure by itself.
func Poll(ctx context.Context, every, limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for {
		last := time.Now().After(deadline)
		err := check()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case last:
			return fmt.Errorf("%w after %s: %w", ErrDeadline, limit, err)
		}
		if err := Sleep(ctx, every); err != nil {
			return err
		}
	}
}
