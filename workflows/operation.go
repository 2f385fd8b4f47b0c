package workflows

import (
	"time"

	"github.com/slipway/slipway/internal/backup"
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
	UpgradeOperation   OperationKind = UpgradeRequest
	BackupOperation    OperationKind = BackupRequest
	RestoreOperation   OperationKind = RestoreRequest
	RenewOperation     OperationKind = RenewRequest
	AccessOperation    OperationKind = AccessRequest
	RenameOperation    OperationKind = RenameRequest
	ForgetOperation    OperationKind = ForgetRequest
	TakeOverOperation  OperationKind = "takeover"
	RecheckOperation   OperationKind = "recheck"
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
	// Released means that the cluster lives on, but no longer under this workflow.
	Released bool `json:"released,omitempty"`
	// Upgrade is set by an operation that set out to change the version, and Backup by one that took a snapshot.
	Upgrade *UpgradeResult `json:"upgrade,omitempty"`
	Backup  *backup.Backup `json:"backup,omitempty"`
	// UndoFailure is why what had failed could not be undone.
	UndoFailure *Failure `json:"undoFailure,omitempty"`
	// Left is what could not be removed, and Kept the volumes that were spared on purpose.
	Left []cloud.Resource `json:"left,omitempty"`
	Kept []cloud.Resource `json:"kept,omitempty"`
}

// UpgradeResult is how far an upgrade came.
type UpgradeResult struct {
	// From and To are the same if there was nothing newer.
	From string `json:"from"`
	To   string `json:"to,omitempty"`
	// Postponed means that the window closed before the last node.
	Postponed bool `json:"postponed,omitempty"`
}

// ends reports whether the cluster's workflow has no more to do after this.
func (o Outcome) ends() bool { return o.Gone || o.Released }

// hasStopped reports whether there was an operation, and it failed part of the way.
func (op *Operation) hasStopped() bool {
	return op != nil && op.Failure != nil && !op.Failure.Cancelled && !op.Refused
}
