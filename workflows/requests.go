package workflows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"
)

// door takes one kind of request. Given the payload, check returns why not, or the function that accepts it.
type door struct {
	name, description string
	check             func(payload json.RawMessage) (acceptance, error)
}

// acceptance returns the request's number.
type acceptance func(workflow.Context) int

func (c *cluster) doors() []door {
	return []door{
		{ScaleRequest, `Set a pool's size: {"pool": "web", "count": 5}.`, queued(c, c.scaleRequest)},
		{ReplaceRequest, `Swap a node for a new one: {"node": "prod-web-1"}.`, queued(c, c.replaceRequest)},
		{ApplyRequest, `Bring the cluster to a file, given as JSON. Add "slipway": {"yes": true} if that destroys anything.`, queued(c, applyRequest)},
		{TokenRequest, "Swap the Hetzner token. `slipway token` sends it, sealed.", queued(c, tokenRequest)},
		{UpgradeRequest, `Upgrade Kubernetes node by node: {"to": "1.36"}, or {} to follow upgrades.to.`, queued(c, c.upgradeRequest)},
		{BackupRequest, "Take a snapshot of etcd now.", queued(c, plainRequest(BackupOperation))},
		{RestoreRequest, `Go back to a snapshot, and lose every change since: {"backup": "<its name>"}.`, queued(c, restoreRequest)},
		{RenewRequest, "Renew the certificates of every node now.", queued(c, plainRequest(RenewOperation))},
		{AccessRequest, `Take a colleague's access away: {"user": "alice"}. ` + "`slipway kubeconfig --user` gives it.", queued(c, accessRequest)},
		{RenameRequest, `Hand the cluster to a new name: {"name": "prod"}.`, queued(c, c.renameRequest)},
		{ForgetRequest, "Drop the record of a cluster that another engine is in charge of.", queued(c, forgetRequest)},
		{CancelRequest, "Undo a create, or stop any other change at the next safe point. The queue is dropped.", c.checkCancel},
		{DeleteRequest, `Delete the cluster: {"id": "<the id in its status>"}.`, c.checkDelete},
	}
}

func (c *cluster) checkCancel(json.RawMessage) (acceptance, error) {
	switch {
	case c.running != nil && c.running.Kind == DeleteOperation:
		return nil, errors.New("a delete cannot be cancelled, as half a cluster is of no use")
	case c.running == nil && (c.due() == "" || c.due() == DeleteOperation):
		return nil, errors.New("no operation is running")
	}
	return func(ctx workflow.Context) int {
		c.dropQueue(ctx, "cancelled")
		c.cancelWanted = c.running != nil || c.due() != ""
		return c.grant(ctx, CancelRequest)
	}, nil
}

func (c *cluster) checkDelete(payload json.RawMessage) (acceptance, error) {
	var deletion Deletion
	if err := decode(payload, &deletion); err != nil {
		return nil, err
	}
	switch {
	case deletion.ID == "" || deletion.ID != c.Record.Cluster.ID:
		return nil, fmt.Errorf(`the request names the id %.64q, which is not this cluster's: send {"id": "<the id in its status>"}`, deletion.ID)
	case c.Record.IsProtected():
		return nil, errors.New("it is protected: apply its file without `protect` first")
	case c.Deletion != nil && *c.Deletion != deletion:
		return nil, errors.New("a delete with other options is running: wait for it to end")
	}
	return func(ctx workflow.Context) int {
		c.Deletion = &deletion
		c.dropQueue(ctx, "the cluster is being deleted")
		return c.grant(ctx, DeleteRequest)
	}, nil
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
	for _, d := range c.doors() {
		// This only has the UI list the signal. It arrives in the inbox.
		workflow.GetSignalChannelWithOptions(ctx, d.name, workflow.SignalChannelOptions{Description: d.description})
		errs = append(errs, workflow.SetUpdateHandlerWithOptions(ctx, d.name, d.submit, workflow.UpdateHandlerOptions{
			Description: d.description,
			Validator:   func(payload json.RawMessage) error { _, err := d.check(payload); return err },
		}))
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		// A blocked Receive would take a signal that drainSignals could then not see.
		for letters := workflow.GetSignalChannel(ctx, inboxSignal); workflow.Await(ctx, func() bool { return letters.Len() > 0 }) == nil; {
			c.drainSignals(ctx)
		}
	})
	return errors.Join(errs...)
}

func (d door) submit(ctx workflow.Context, payload json.RawMessage) (number int, err error) {
	accept, err := d.check(payload)
	if err != nil {
		return 0, err
	}
	return accept(ctx), nil
}

// drainSignals handles those that have arrived, which the end of the run would lose.
func (c *cluster) drainSignals(ctx workflow.Context) {
	for letters := workflow.GetSignalChannel(ctx, inboxSignal); letters.Len() > 0; {
		var l letter
		letters.ReceiveAsync(&l)
		if err := c.read(ctx, l); err != nil {
			c.close(ctx, &Request{Ticket: c.Ledger.issue(fmt.Sprintf("%.*s", maxNameLength, l.Name), "")}, Refused, err.Error())
		}
	}
}

func (c *cluster) read(ctx workflow.Context, l letter) error {
	if l.Unreadable != "" {
		return errors.New(l.Unreadable)
	}
	if l.Name == journalSignal {
		var entries []entry
		err := json.Unmarshal(l.Payload, &entries) //workflowcheck:ignore
		c.takeDown(ctx, entries)
		return err
	}
	var names []string
	for _, d := range c.doors() {
		if names = append(names, d.name); d.name == l.Name {
			_, err := d.submit(ctx, l.Payload)
			return err
		}
	}
	return errors.New("there is no such signal: send one of " + strings.Join(names, ", "))
}

func (c *cluster) takeDown(ctx workflow.Context, entries []entry) {
	for _, e := range entries {
		c.Record.Apply(e.Change, workflow.Now(ctx))
		if e.Step != "" && c.running != nil {
			c.running.Step = e.Step
		}
	}
}
