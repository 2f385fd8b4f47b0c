package workflows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.temporal.io/sdk/workflow"
)

// maxRefusals is how many refused signals status remembers.
const maxRefusals = 10

// request is something that can be asked of a cluster. Given the payload, check returns why not,
// or the function that accepts it.
type request struct {
	name, description string
	check             func(payload json.RawMessage) (accept func(), err error)
}

func (c *cluster) requests() []request {
	return []request{
		{CancelRequest, "Stop the running create and undo it.", c.checkCancel},
		{DeleteRequest, `Delete the cluster: {"id": "<the id in its status>"}.`, c.checkDelete},
	}
}

func (c *cluster) checkCancel(json.RawMessage) (func(), error) {
	switch {
	case c.running != nil && c.running.Kind == DeleteOperation:
		return nil, errors.New("a delete cannot be cancelled, as half a cluster is of no use")
	case c.running == nil && c.due() != CreateOperation:
		return nil, errors.New("no operation is running")
	}
	return func() { c.cancelWanted = true }, nil
}

func (c *cluster) checkDelete(payload json.RawMessage) (func(), error) {
	var deletion Deletion
	if err := decode(payload, &deletion); err != nil {
		return nil, err
	}
	switch {
	case deletion.ID == "" || deletion.ID != c.Record.Cluster.ID:
		return nil, fmt.Errorf(`the request names the id %q, which is not this cluster's: send {"id": "<the id in its status>"}`, deletion.ID)
	case c.Deletion != nil && *c.Deletion != deletion:
		return nil, errors.New("a delete with other options is running: wait for it to end")
	}
	return func() { c.Deletion = &deletion }, nil
}

// decode refuses a misspelt key, which would otherwise be dropped in silence.
func decode[T any](payload json.RawMessage, into *T) error {
	if len(payload) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into) //workflowcheck:ignore
}

// listen answers queries, and takes each request both as an update, which can refuse, and as a signal.
func (c *cluster) listen(ctx workflow.Context) error {
	errs := []error{
		workflow.SetQueryHandler(ctx, StatusQuery, c.status),
		workflow.SetQueryHandler(ctx, RecordQuery, func() (Memory, error) { return c.Memory, nil }),
	}
	for _, r := range c.requests() {
		errs = append(errs, workflow.SetUpdateHandlerWithOptions(ctx, r.name,
			func(_ workflow.Context, payload json.RawMessage) error { return r.submit(payload) },
			workflow.UpdateHandlerOptions{
				Description: r.description,
				Validator:   func(payload json.RawMessage) error { _, err := r.check(payload); return err },
			}))
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for signals := c.signals(ctx); ; {
			signals.Select(ctx)
		}
	})
	return errors.Join(errs...)
}

func (r request) submit(payload json.RawMessage) error {
	accept, err := r.check(payload)
	if err == nil {
		accept()
	}
	return err
}

func (c *cluster) signals(ctx workflow.Context) workflow.Selector {
	selector := workflow.NewSelector(ctx)
	selector.AddReceive(workflow.GetSignalChannel(ctx, journalSignal), func(signal workflow.ReceiveChannel, _ bool) {
		var entries []entry
		signal.ReceiveAsync(&entries)
		c.takeDown(ctx, entries)
	})
	for _, r := range c.requests() {
		channel := workflow.GetSignalChannelWithOptions(ctx, r.name, workflow.SignalChannelOptions{Description: r.description})
		selector.AddReceive(channel, func(signal workflow.ReceiveChannel, _ bool) {
			var payload json.RawMessage
			signal.ReceiveAsync(&payload)
			if err := r.submit(payload); err != nil {
				c.Refused = append(c.Refused[max(0, len(c.Refused)-maxRefusals+1):], Refusal{r.name, err.Error(), workflow.Now(ctx)})
			}
		})
	}
	return selector
}

// drainSignals handles those that have arrived, which the end of the run would lose.
func (c *cluster) drainSignals(ctx workflow.Context) {
	for signals := c.signals(ctx); signals.HasPending(); {
		signals.Select(ctx)
	}
}

func (c *cluster) takeDown(ctx workflow.Context, entries []entry) {
	for _, e := range entries {
		c.Record.Apply(e.Change, workflow.Now(ctx))
		if e.Step != "" && c.running != nil {
			c.running.Step = e.Step
		}
	}
}
