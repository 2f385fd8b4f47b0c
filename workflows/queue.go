package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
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
	Subject string        `json:"subject,omitempty"`
	Intent  plan.Intent   `json:"intent,omitzero"`
	Token   secret.Sealed `json:"token,omitempty"`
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
	case kind == TokenOperation:
		return nil
	case c.Record.Dismantled:
		return errors.New("it is partly deleted: `slipway delete` finishes that")
	case c.Record.Phase == state.Failed && kind != ApplyOperation && c.running == nil:
		return errors.New("its create has failed: `slipway apply` resumes that")
	}
	return nil
}

// expectsFile reports whether the pools and nodes on record may be others by the time a new request's turn comes.
func (c *cluster) expectsFile() bool {
	isApply := func(r Request) bool { return r.Kind == ApplyOperation }
	return c.Record.Cluster.ID == "" || c.Active != nil && isApply(*c.Active) || slices.ContainsFunc(c.Queue, isApply)
}

func (c *cluster) scaleRequest(s Scaling) (Request, error) {
	if s.Pool == "" || len(s.Pool) > maxNameLength || s.Count == nil {
		return Request{}, errors.New(`name a pool and a count, as in {"pool": "web", "count": 5}`)
	}
	count := *s.Count
	r := Request{
		Ticket: Ticket{Summary: fmt.Sprintf("%s to %d", s.Pool, count)}, Kind: ScaleOperation, Subject: s.Pool,
		Intent: plan.Intent{Counts: map[string]int{s.Pool: count}, Consent: plan.Consent{Force: s.Force}},
	}
	if count < 0 || count > spec.MaxNetworkMembers {
		return r, fmt.Errorf("the count of pool %q must be from 0 to %d, not %d", s.Pool, spec.MaxNetworkMembers, count)
	}
	if c.expectsFile() {
		return r, nil
	}
	file := c.Record.Cluster.Spec
	pool, exists := file.Pool(s.Pool)
	controlPlanes := file.Count(spec.ControlPlane) - pool.Count + count
	switch limits := pool.Autoscale; {
	case !exists:
		return r, fmt.Errorf("there is no pool %q: `slipway status` lists them, and `slipway apply` adds one", s.Pool)
	case pool.Role == spec.ControlPlane && controlPlanes%2 == 0:
		return r, fmt.Errorf("that would make %d control planes, and etcd needs an odd number", controlPlanes)
	case limits != nil && (count < limits.Min || count > limits.Max):
		return r, fmt.Errorf("pool %s autoscales from %d to %d nodes: change that with `slipway apply`", s.Pool, limits.Min, limits.Max)
	}
	return r, nil
}

func (c *cluster) replaceRequest(r Replacement) (Request, error) {
	if r.Node == "" || c.Record.Node(r.Node).Name == "" {
		return Request{}, fmt.Errorf("there is no node %.64q: `slipway status` lists them", r.Node)
	}
	intent := plan.Intent{Replace: []string{r.Node}, Consent: plan.Consent{Force: r.Force}}
	return Request{Ticket: Ticket{Summary: r.Node}, Kind: ReplaceOperation, Subject: r.Node, Intent: intent}, nil
}

func applyRequest(in Input) (Request, error) {
	switch {
	case in.File == nil:
		return Request{}, errors.New("send the cluster file as JSON; `slipway validate -o json` prints it")
	case len(in.File) > spec.MaxSize:
		return Request{}, fmt.Errorf("the file is larger than %d bytes", spec.MaxSize)
	}
	return Request{Kind: ApplyOperation, Intent: plan.Intent{File: in.File, Consent: in.Envelope.Consent}}, nil
}

func tokenRequest(swap TokenSwap) (Request, error) {
	if !swap.Token.IsSealed() || len(swap.Token) > maxTokenSize {
		return Request{}, errors.New("the token is not sealed: use `slipway token`, and revoke any token that was sent in clear")
	}
	return Request{Kind: TokenOperation, Token: swap.Token}, nil
}

func (c *cluster) enqueue(ctx workflow.Context, r Request) (number int) {
	r.Ticket = c.Ledger.issue(string(r.Kind), r.Summary)
	if i := slices.IndexFunc(c.Queue, func(old Request) bool { return old.Kind == r.Kind && old.Subject == r.Subject }); i >= 0 {
		c.close(ctx, &c.Queue[i], Superseded, fmt.Sprintf("request %d came after it", r.Number))
		c.Queue = slices.Delete(c.Queue, i, i+1)
	}
	c.Queue = append(c.Queue, r)
	return r.Number
}

func (c *cluster) dropQueue(ctx workflow.Context, reason string) {
	for _, r := range c.Queue {
		c.close(ctx, &r, Cancelled, reason)
	}
	c.Queue = nil
}
