// Package fault marks the errors that trying again cannot cure. Every other error is retried.
package fault

import (
	"errors"
	"fmt"
)

// Kind says what can still be done after an error.
type Kind string

const (
	// Permanent needs a person.
	Permanent Kind = "Permanent"
	// BadNode is a fault of one server, which another server may not have.
	BadNode Kind = "BadNode"
)

// Error is a cause with the next step for the user.
type Error struct {
	Kind   Kind
	Advice string
	cause  error
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// Permanentf returns a Permanent error. The advice is a whole sentence.
func Permanentf(advice, format string, args ...any) error {
	return &Error{Kind: Permanent, Advice: advice, cause: fmt.Errorf(format, args...)}
}

// BadNodef returns a BadNode error. The advice is for when other servers fail too.
func BadNodef(advice, format string, args ...any) error {
	return &Error{Kind: BadNode, Advice: advice, cause: fmt.Errorf(format, args...)}
}

// From finds the outermost Error in err's chain.
func From(err error) (*Error, bool) { return errors.AsType[*Error](err) }
