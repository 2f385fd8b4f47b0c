package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

// These limits keep a run's memory far below Temporal's limit on one payload.
const (
	maxQueue      = 200
	maxNameLength = 63
	maxTokenSize  = 4096
)

// Request is a change that waits for its turn.
type Request struct {
	Ticket
	Kind OperationKind `json:"kind"`
	// Subject is the pool or node. A later request of the same kind and subject takes this one's place.
	Subject   string        `json:"subject,omitempty"`
	Intent    plan.Intent   `json:"intent,omitzero"`
	Token     secret.Sealed `json:"token,omitempty"`
	Upgrading Upgrading     `json:"upgrading,omitzero"`
	Access    AccessChange  `json:"access,omitzero"`
	// Nodes are those whose certificates to renew. With none, all are.
	Nodes []string `json:"nodes,omitempty"`
	// Rechecked means that the control planes have been asked for a newer record on its behalf.
	Rechecked bool `json:"rechecked,omitempty"`
}

func (r *Request) ticket() Ticket {
	if r == nil {
		return Ticket{}
	}
	return r.Ticket
}

// queued makes a door to the queue. The checks here must replay the same for ever, so they are few;
// the rest are made by the operation's preflight.
func queued[Payload any](c *cluster, read func(Payload) (Request, error)) func(json.RawMessage) (acceptance, error) {
	return func(text json.RawMessage) (acceptance, error) {
		var payload Payload
		if err := decode(text, &payload); err != nil {
			return nil, err
		}
		r, err := read(payload)
		if err == nil {
			err = c.takes(r.Kind)
		}
		if err == nil && len(c.Queue) >= maxQueue {
			err = fmt.Errorf("%d requests are waiting already", maxQueue)
		}
		return func(ctx workflow.Context) int { return c.enqueue(ctx, r) }, err
	}
}

// takes says why the cluster is in no state for such an operation.
func (c *cluster) takes(kind OperationKind) error {
	switch {
	case c.Deletion != nil, c.Record.Phase == state.Deleting, c.Last != nil && c.Last.Gone:
		return errors.New("it is being deleted")
	case c.Last != nil && c.Last.Released:
		return errors.New("it has been handed over")
	case kind == TokenOperation, kind == ForgetOperation:
		return nil
	case c.Record.Restoring && kind != RestoreOperation && c.running == nil:
		return errors.New("a restore has stopped half way: `slipway restore` finishes that")
	case c.Record.Dismantled:
		return errors.New("it is partly deleted: `slipway delete` finishes that")
	case c.Record.Phase == state.Failed && kind != ApplyOperation && c.running == nil:
		return errors.New("its create has failed: `slipway apply` resumes that")
	}
	return nil
}

func (c *cluster) enqueue(ctx workflow.Context, r Request) (number int) {
	r.Ticket = c.Ledger.issue(string(r.Kind), r.Summary)
	if c.missed(ctx, &r) {
		return r.Number
	}
	if i := slices.IndexFunc(c.Queue, func(old Request) bool { return old.Kind == r.Kind && old.Subject == r.Subject }); i >= 0 {
		if !c.missed(ctx, &c.Queue[i]) {
			c.close(ctx, &c.Queue[i], Superseded, fmt.Sprintf("request %d came after it", r.Number))
		}
		c.Queue = slices.Delete(c.Queue, i, i+1)
	}
	c.Queue = append(c.Queue, r)
	return r.Number
}

// missed closes and counts a scheduled upgrade whose window has passed.
func (c *cluster) missed(ctx workflow.Context, r *Request) bool {
	if !r.Upgrading.Window.hasClosed(ctx) {
		return false
	}
	c.MissedWindows++
	c.close(ctx, r, Cancelled, "its window had closed")
	return true
}

// dequeue returns the request whose turn it is, or nil if that can no longer be carried out.
func (c *cluster) dequeue(ctx workflow.Context) *Request {
	r := c.Queue[0]
	// An old record would undo what came after it. Only a restore may go on with one, as it deletes the silent control planes.
	doubtful := !c.Record.Unconfirmed.IsZero() && !slices.Contains([]OperationKind{RecheckOperation, TokenOperation, ForgetOperation}, r.Kind)
	if doubtful && !r.Rechecked {
		c.Queue[0].Rechecked = true
		return &Request{Kind: RecheckOperation}
	}
	c.Queue = c.Queue[1:]
	err := c.takes(r.Kind)
	if doubtful && r.Kind != RestoreOperation {
		err = errors.New(unconfirmed)
	}
	if err != nil {
		c.close(ctx, &r, Refused, err.Error())
	}
	if err != nil || c.missed(ctx, &r) {
		return nil
	}
	return &r
}

func (c *cluster) dropQueue(ctx workflow.Context, reason string) {
	for _, r := range c.Queue {
		c.close(ctx, &r, Cancelled, reason)
	}
	c.Queue = nil
}
