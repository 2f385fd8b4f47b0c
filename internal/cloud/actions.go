package cloud

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/timing"
)

// actionBatch is the most IDs that one request may ask about. Hetzner leaves further ones out silently.
const actionBatch = 25

// poller asks about all of a project's awaited actions together, so the cost in requests
// grows with the time waited and hardly with the number of servers.
type poller struct {
	api    *hcloud.Client
	timing timing.Timing

	mu      sync.Mutex
	waiters map[int64][]chan error
	polling bool
}

func newPoller(api *hcloud.Client, t timing.Timing) *poller {
	return &poller{api: api, timing: t, waiters: map[int64][]chan error{}}
}

// wait returns when every action has succeeded, or one has failed.
func (p *poller) wait(ctx context.Context, actions ...*hcloud.Action) error {
	ctx, cancel := context.WithTimeoutCause(ctx, p.timing.Action, fmt.Errorf("Hetzner has not finished after %s", p.timing.Action))
	defer cancel()
	done := make(chan error, len(actions))
	for _, action := range actions {
		if action != nil && action.Status == hcloud.ActionStatusRunning {
			p.subscribe(action.ID, done)
			defer p.unsubscribe(action.ID, done)
		} else {
			done <- outcome(action)
		}
	}
	for range actions {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-done:
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// actionError is a request that Hetzner accepted and then could not carry out.
type actionError struct{ command, code, message string }

func (e *actionError) Error() string {
	return fmt.Sprintf("Hetzner's action %s failed: %s (%s)", e.command, e.message, e.code)
}

func outcome(action *hcloud.Action) error {
	if action == nil || action.Status != hcloud.ActionStatusError {
		return nil
	}
	return &actionError{action.Command, action.ErrorCode, action.ErrorMessage}
}

func (p *poller) subscribe(id int64, done chan error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiters[id] = append(p.waiters[id], done)
	if !p.polling {
		p.polling = true
		go p.run()
	}
}

func (p *poller) unsubscribe(id int64, done chan error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiters[id] = slices.DeleteFunc(p.waiters[id], func(c chan error) bool { return c == done }); len(p.waiters[id]) == 0 {
		delete(p.waiters, id)
	}
}

func (p *poller) finish(id int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, done := range p.waiters[id] {
		done <- err
	}
	delete(p.waiters, id)
}

// awaited returns the IDs to ask about. With none, the poller stops.
func (p *poller) awaited() []int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.polling = len(p.waiters) > 0
	return slices.Sorted(maps.Keys(p.waiters))
}

func (p *poller) run() {
	interval := p.timing.ActionPoll
	for {
		time.Sleep(interval)
		ids := p.awaited()
		if len(ids) == 0 {
			return
		}
		var batches errgroup.Group
		for batch := range slices.Chunk(ids, actionBatch) {
			batches.Go(func() error { return p.poll(batch) })
		}
		if batches.Wait() == nil {
			interval = p.timing.ActionPoll
		} else {
			interval = min(2*interval, p.timing.SlowestRetry)
		}
	}
}

func (p *poller) poll(ids []int64) error {
	actions, _, err := p.api.Action.List(context.Background(), hcloud.ActionListOpts{ID: ids})
	err = explain(err, "follow an action")
	if _, permanent := fault.From(err); permanent {
		for _, id := range ids {
			p.finish(id, err)
		}
	}
	for _, action := range actions {
		if action.Status != hcloud.ActionStatusRunning {
			p.finish(action.ID, outcome(action))
		}
	}
	return err
}

// running selects the actions that an earlier attempt may have started.
var running = hcloud.ActionListOpts{Status: []hcloud.ActionStatus{hcloud.ActionStatusRunning}}

// act makes a request that starts an action, and waits for that. While the resource is busy it asks
// again, ever more slowly; one that stays busy needs a person.
func (p *Project) act(ctx context.Context, request func() (*hcloud.Action, error)) error {
	deadline := time.Now().Add(p.timing.Busy)
	for pause := p.timing.ActionPoll; ; pause = min(2*pause, p.timing.Busy/10) {
		last := time.Now().After(deadline)
		action, err := request()
		if err == nil {
			err = p.actions.wait(ctx, action)
		}
		if !isBusy(err) {
			return err
		}
		if last {
			return fault.Permanentf("Look in the Hetzner Console for what holds it.", "still refused after %s: %w", p.timing.Busy, err)
		}
		if err := timing.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// started drops the response from a call that starts an action.
func started(action *hcloud.Action, _ *hcloud.Response, err error) (*hcloud.Action, error) {
	return action, err
}
