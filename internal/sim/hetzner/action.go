package hetzner

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	actionFailed = "action_failed"
	// maxActionBatch is how many IDs GET /actions honours. It silently drops the rest.
	maxActionBatch = 25
)

// commands are the actions that the API runs.
var commands = []string{
	"create_server", "start_server", "stop_server", "shutdown_server", "reset_server", "delete_server",
	"enable_rescue", "disable_rescue", "change_protection", "add_subnet", "delete_subnet",
	"set_firewall_rules", "apply_firewall", "remove_firewall", "create_load_balancer",
	"delete_load_balancer", "create_volume", "attach_volume", "detach_volume", "create_certificate",
	"attach_to_network", "detach_from_network", "add_service", "update_service", "delete_service", "add_target", "remove_target",
}

// job describes an action. Only command and subject are required.
type job struct {
	command string
	subject resource
	// after must succeed before the wait begins.
	after *action
	wait  time.Duration
	// during and then drive the hardware, without the mutex: while the wait runs, and after it.
	during, then func(context.Context) error
	// succeeded or failed records the outcome, with the mutex.
	succeeded, failed func()
}

type action struct {
	job
	state schema.Action
	// err is an injected failure while the action runs, and its outcome once ended is closed.
	err   error
	ended chan struct{}
}

// start runs a job in the background. Its subject is locked until it ends.
func (p *project) start(j job) *action {
	act := p.newAction(j)
	p.api.running.Go(func() {
		err := act.run(p.api)
		p.api.mu.Lock()
		defer p.api.mu.Unlock()
		act.end(err)
		p.updateTargets()
	})
	return act
}

// complete runs a job that has no wait, and is over by the time of the answer.
func (p *project) complete(j job) *action {
	act := p.newAction(j)
	act.end(act.err)
	return act
}

func (p *project) newAction(j job) *action {
	p.api.lastActionID++
	act := &action{job: j, ended: make(chan struct{}), state: schema.Action{
		ID:        p.api.lastActionID,
		Command:   j.command,
		Status:    "running",
		Started:   timestamp(),
		Resources: []schema.ActionResourceReference{{ID: idOf(j.subject), Type: j.subject.kind()}},
	}}
	act.err = p.api.injectedFailureLocked(j.command, j.subject.base().name)
	j.subject.base().busy++
	p.actions = append(p.actions, act)
	return act
}

func (act *action) run(a *API) error {
	if act.after != nil {
		<-act.after.ended
		if act.after.err != nil {
			return errors.New(act.after.command + " failed")
		}
	}
	end := time.Now().Add(act.wait)
	if act.err == nil && act.during != nil {
		if err := act.during(a.ctx); err != nil {
			return err
		}
	}
	if err := a.sleepUntil(end); err != nil {
		return err
	}
	if act.err == nil && act.then != nil {
		return act.then(a.ctx)
	}
	return act.err
}

func (act *action) end(err error) {
	act.err = err
	act.subject.base().busy--
	act.state.Status, act.state.Progress, act.state.Finished = "success", 100, new(timestamp())
	outcome := act.succeeded
	if err != nil {
		cause := asRefusal(err, actionFailed)
		act.state.Status, act.state.Error = "error", &schema.ActionError{Code: cause.Code, Message: cause.Message}
		outcome = act.failed
	}
	if outcome != nil {
		outcome()
	}
	close(act.ended)
}

func (act *action) wire() schema.Action { return act.state }

func accepted(act *action) (reply, error) { return created(envelope{"action": act.wire()}) }

func getAction(c *call) (reply, error) {
	act, found := first(c.actions, func(act *action) bool { return act.state.ID == c.id })
	if !found {
		return reply{}, refuse("not_found", "action %d not found", c.id)
	}
	return ok(envelope{"action": act.wire()})
}

func listActions(c *call) (reply, error) {
	ids := each(c.parameter("id"), func(text string) int64 {
		id, err := strconv.ParseInt(text, 10, 64)
		c.require(err == nil, "id", "must be a number")
		return id
	})
	c.require(len(ids) > 0, "id", "is required")
	ids = ids[:min(len(ids), maxActionBatch)]
	found := each(keep(c.actions, func(act *action) bool { return slices.Contains(ids, act.state.ID) }), (*action).wire)
	// The answer has no pages, but hcloud-go asks for the first.
	c.parameter("page")
	c.parameter("per_page")
	sortItems(c, found, actionOrders)
	return ok(envelope{"actions": found})
}

func listActionsOf[T resource](c *call) (reply, error) {
	r, err := byID[T](c.project, c.id)
	if err != nil {
		return reply{}, err
	}
	found := each(keep(c.actions, func(act *action) bool { return act.subject.base() == r.base() }), (*action).wire)
	found = where(c, found, filter[schema.Action]{"status", actionStatus, []string{"running", "success", "error"}})
	sortItems(c, found, actionOrders)
	return page(c, "actions", found)
}

func actionStatus(a schema.Action) string { return a.Status }

var actionOrders = orders[schema.Action]{
	"id":       by(func(a schema.Action) int64 { return a.ID }),
	"command":  by(func(a schema.Action) string { return a.Command }),
	"status":   by(actionStatus),
	"started":  by(func(a schema.Action) int64 { return a.Started.Unix() }),
	"finished": by(func(a schema.Action) int64 { return valueOr(a.Finished, time.Time{}).Unix() }),
}
