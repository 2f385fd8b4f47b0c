package workflows

import (
	"errors"
	"strings"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/state"
)

// Failure says which step failed, why, and what the user can do.
type Failure struct {
	Step   string `json:"step,omitempty"`
	Node   string `json:"node,omitempty"`
	Cause  string `json:"cause"`
	Advice string `json:"advice,omitempty"`
	// Cancelled means that nothing went wrong: someone asked to stop.
	Cancelled bool `json:"cancelled,omitempty"`

	badNode bool
}

func (f *Failure) Error() string {
	var text strings.Builder
	if f.Step != "" && !f.Cancelled {
		text.WriteString(`step "` + f.Step + `"`)
		if f.Node != "" {
			text.WriteString(" on " + f.Node)
		}
		text.WriteString(": ")
	}
	text.WriteString(f.Cause)
	if f.Advice != "" {
		text.WriteString("\n" + f.Advice)
	}
	return text.String()
}

const (
	// failedType marks a workflow's error whose details are its Outcome.
	failedType = "Failed"

	exhaustedAdvice = "This went on through every retry. Try again when it has passed; status.hetzner.com lists Hetzner's outages."
)

// failureOf describes any error of a step. It returns nil for nil.
func failureOf(step string, err error) *Failure {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	// A step that fails as it is cancelled is not tried again, and so has not failed for good.
	attempt, isStep := errors.AsType[*temporal.ActivityError](err)
	if temporal.IsCanceledError(err) || isStep && attempt.RetryState() == enums.RETRY_STATE_CANCEL_REQUESTED {
		return &Failure{Step: step, Cause: "cancelled", Cancelled: true}
	}
	f := &Failure{Step: step, Cause: err.Error(), Advice: exhaustedAdvice}
	if temporal.IsTimeoutError(err) {
		f.Cause, f.Advice = "no worker stayed up long enough to finish it", "Look at the worker's log."
	} else if temporal.IsTerminatedError(err) {
		f.Cause, f.Advice = "its workflow was terminated in Temporal", "Use `slipway cancel`, which also cleans up."
	} else if cause, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		f.Cause, f.badNode = cause.Message(), cause.Type() == string(fault.BadNode)
		if cause.HasDetails() {
			_ = cause.Details(&f.Advice) // Without it, the general advice stands.
		}
	}
	return f
}

// signed adds the node to a step's failure.
func signed(node state.Node, err error) error {
	if f, ok := errors.AsType[*Failure](err); ok {
		f.Node = node.Name
	}
	return err
}

// err is how a workflow ends with this outcome. It wraps nothing: a cancellation anywhere in the chain
// would make Temporal drop the rest.
func (o Outcome) err() error {
	if o.Failure == nil {
		return nil
	}
	return temporal.NewNonRetryableApplicationError(o.Failure.Error(), failedType, nil, o)
}

// refuse ends an operation that has changed nothing.
func refuse(err error) (Outcome, error) {
	outcome := Outcome{Failure: failureOf("", err)}
	outcome.Refused = !outcome.Failure.Cancelled
	return outcome, outcome.err()
}

// OutcomeOf reads the outcome back from a workflow's error.
func OutcomeOf(step string, err error) Outcome {
	var outcome Outcome
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.Type() == failedType && failed.Details(&outcome) == nil {
		return outcome
	}
	return Outcome{Failure: failureOf(step, err)}
}
