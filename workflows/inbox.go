package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"
)

// inboxSignal is the one channel on which a cluster gets every signal, as a letter.
const inboxSignal = "inbox"

// letter is a signal with the name that it was sent to.
type letter struct {
	Name    string          `json:"name"`
	Payload json.RawMessage `json:"payload,omitempty"`
	// Unreadable is why there is no payload, although one was sent.
	Unreadable string `json:"unreadable,omitempty"`
}

// Inbox gives a Cluster its signals in the order in which they were sent. Temporal keeps that order only within one name,
// so a scale could otherwise overtake a cancel whenever both waited for a worker.
type Inbox struct {
	interceptor.WorkerInterceptorBase
}

// InterceptWorkflow implements interceptor.WorkerInterceptor.
func (*Inbox) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbox{interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

type inbox struct {
	interceptor.WorkflowInboundInterceptorBase
}

func (i *inbox) HandleSignal(ctx workflow.Context, in *interceptor.HandleSignalInput) error {
	if workflow.GetInfo(ctx).WorkflowType.Name != ClusterType {
		return i.Next.HandleSignal(ctx, in)
	}
	payloads, l := converter.GetDefaultDataConverter(), letter{Name: in.SignalName}
	if err := payloads.FromPayloads(in.Arg, &l.Payload); err != nil {
		l.Payload, l.Unreadable = nil, "the payload is not JSON"
	}
	wrapped, err := payloads.ToPayloads(l)
	if err != nil {
		return err
	}
	return i.Next.HandleSignal(ctx, &interceptor.HandleSignalInput{SignalName: inboxSignal, Arg: wrapped})
}
