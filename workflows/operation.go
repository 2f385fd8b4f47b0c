package workflows

import (
	"time"

	"github.com/slipway/slipway/internal/cloud"
)

// OperationKind is what an operation does.
type OperationKind string

// The operations.
const (
	CreateOperation    OperationKind = "create"
	ScaleOperation     OperationKind = ScaleRequest
	ReplaceOperation   OperationKind = ReplaceRequest
	ApplyOperation     OperationKind = ApplyRequest
	TokenOperation     OperationKind = TokenRequest
	RepairOperation    OperationKind = "repair"
	AutoscaleOperation OperationKind = "autoscale"
	DeleteOperation    OperationKind = DeleteRequest
)

// Operation is one change to a cluster.
type Operation struct {
	Kind       OperationKind `json:"kind"`
	Request    Ticket        `json:"request,omitzero"`
	WorkflowID string        `json:"workflowID,omitempty"`
	Step       string        `json:"step,omitempty"`
	StartedAt  time.Time     `json:"startedAt,omitzero"`
	EndedAt    time.Time     `json:"endedAt,omitzero"`
	Outcome
}

// Outcome is how an operation ended.
type Outcome struct {
	Failure *Failure `json:"failure,omitempty"`
	// Refused means that it failed before it had changed anything.
	Refused bool `json:"refused,omitempty"`
	// Gone means that the cluster is no more: it was deleted, or its create was undone.
	Gone bool `json:"gone,omitempty"`
	// UndoFailure is why what had failed could not be undone.
	UndoFailure *Failure `json:"undoFailure,omitempty"`
	// Left is what could not be removed, and Kept the volumes that were spared on purpose.
	Left []cloud.Resource `json:"left,omitempty"`
	Kept []cloud.Resource `json:"kept,omitempty"`
}
