// Package workflows says what happens in which order. It is deterministic and does no I/O.
package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/monitor"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

// The names that scripts and Temporal's own tools rely on. Each request is both a signal and an update.
const (
	TaskQueue   = "slipway"
	ClusterType = "Cluster"

	StatusQuery = "status"
	RecordQuery = "record"

	ScaleRequest   = "scale"
	ReplaceRequest = "replace"
	ApplyRequest   = "apply"
	TokenRequest   = "token"
	UpgradeRequest = "upgrade"
	BackupRequest  = "backup"
	RestoreRequest = "restore"
	RenewRequest   = "renew"
	AccessRequest  = "access"
	RenameRequest  = "rename"
	ForgetRequest  = "forget"
	CancelRequest  = "cancel"
	DeleteRequest  = "delete"
)

const workflowIDPrefix = "cluster-"

// WorkflowID is the ID of a cluster's workflow.
func WorkflowID(name string) string { return workflowIDPrefix + name }

// Scaling is the payload of a scale request.
type Scaling struct {
	Pool string `json:"pool"`
	// Count is absolute, so a repeated request is harmless. Left out, it would otherwise mean zero.
	Count *int `json:"count"`
	Force bool `json:"force,omitempty"`
}

// Replacement is the payload of a replace request.
type Replacement struct {
	Node  string `json:"node"`
	Force bool   `json:"force,omitempty"`
}

// Upgrading is the payload of an upgrade request.
type Upgrading struct {
	// To is a version or a channel. With none, the cluster follows upgrades.to.
	To    string `json:"to,omitempty"`
	Force bool   `json:"force,omitempty"`
	// Window is set by a scheduled run.
	Window Window `json:"window,omitzero"`
}

// Window is one opening of a cluster's maintenance window.
type Window struct {
	// ID is the cluster's.
	ID string `json:"id"`
	// Until is when it closes. No node is started after that.
	Until time.Time `json:"until"`
	// Run is the workflow that waits for the verdict.
	Run string `json:"run,omitempty"`
}

func (w Window) hasClosed(ctx workflow.Context) bool {
	return !w.Until.IsZero() && workflow.Now(ctx).After(w.Until)
}

// Restoration is the payload of a restore request.
type Restoration struct {
	Backup string `json:"backup"`
}

// AccessChange is the payload of an access request. With no grant, it takes the user's access away.
type AccessChange struct {
	User  string       `json:"user"`
	Grant *state.Grant `json:"grant,omitempty"`
}

// Renaming is the payload of a rename request.
type Renaming struct {
	Name string `json:"name"`
}

// TokenSwap is the payload of a token request.
type TokenSwap struct {
	Token secret.Sealed `json:"token"`
}

// Forgetting is the payload of a forget request. Its token, if any, is for a cluster whose own has been revoked.
type Forgetting struct {
	Token secret.Sealed `json:"token,omitempty"`
}

// Deletion is the payload of a delete request.
type Deletion struct {
	// ID must be the cluster's, so that a late request cannot hit a newer cluster of the same name.
	ID            string `json:"id"`
	DeleteVolumes bool   `json:"deleteVolumes,omitempty"`
	// ByLabels goes ahead even if the network's label says that another engine is in charge.
	ByLabels bool `json:"byLabels,omitempty"`
	// Expired marks the volumes that are kept, so that gc can still tell that they may go.
	Expired bool `json:"expired,omitempty"`
}

// envelopeKey is the one key of a workflow's input that is not the cluster file's.
const envelopeKey = "slipway"

// Input is a cluster file in JSON, with the envelope beside its keys. It is also the payload of an apply request.
type Input struct {
	File     json.RawMessage
	Envelope Envelope
}

// Envelope is what a cluster's workflow needs beyond the file.
type Envelope struct {
	Version  int            `json:"version"`
	Settings state.Settings `json:"settings,omitzero"`
	// Secrets are the values of the file's secrets, by their keys.
	Secrets       map[string]secret.Sealed `json:"secrets,omitempty"`
	KeepOnFailure bool                     `json:"keepOnFailure,omitempty"`
	// Consent is for an apply.
	plan.Consent
	// Memory, if set, carries an existing cluster into a new run, and stands for the file.
	Memory *Memory `json:"memory,omitempty"`
}

// Memory is all that outlives one run of a cluster's workflow. The record query returns it.
type Memory struct {
	Record        state.Record `json:"record"`
	KeepOnFailure bool         `json:"keepOnFailure,omitempty"`
	// Stray marks a cluster that is known only by its labels. There is nothing to keep after its one delete.
	Stray bool `json:"stray,omitempty"`
	// Operations counts those started, and so numbers them.
	Operations int        `json:"operations"`
	Last       *Operation `json:"last,omitempty"`
	// Active is the request that is being carried out. The Queue waits for it, oldest first.
	Active *Request  `json:"active,omitempty"`
	Queue  []Request `json:"queue,omitempty"`
	// Deletion has been accepted and has not ended.
	Deletion *Deletion `json:"deletion,omitempty"`
	Ledger   Ledger    `json:"ledger,omitzero"`

	Health monitor.Health `json:"health,omitzero"`
	Audit  monitor.Audit  `json:"audit,omitzero"`
	// LastUpgrade is the last operation that set out to change the version. MissedWindows counts those that came too late to begin.
	LastUpgrade   *Operation `json:"lastUpgrade,omitempty"`
	MissedWindows int        `json:"missedWindows,omitempty"`
	// Setbacks counts the failures in a row of what the cluster began by itself. It rests until RestUntil.
	Setbacks  int       `json:"setbacks,omitempty"`
	RestUntil time.Time `json:"restUntil,omitzero"`
}

// MarshalJSON implements json.Marshaler.
func (in Input) MarshalJSON() ([]byte, error) {
	keys := map[string]json.RawMessage{}
	if in.File != nil {
		if err := json.Unmarshal(in.File, &keys); err != nil {
			return nil, err
		}
	}
	in.Envelope.Version = state.FormatVersion
	var err error
	if keys[envelopeKey], err = json.Marshal(in.Envelope); err != nil {
		return nil, err
	}
	return json.Marshal(keys)
}

// UnmarshalJSON implements json.Unmarshaler.
func (in *Input) UnmarshalJSON(text []byte) error {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(text, &keys); err != nil {
		return errors.New("the input must be a cluster file as one JSON object; `slipway validate -o json` prints one")
	}
	if envelope, ok := keys[envelopeKey]; ok {
		if err := json.Unmarshal(envelope, &in.Envelope); err != nil {
			return fmt.Errorf("the key %s is reserved for the output of `slipway seal`: %w", envelopeKey, err)
		}
		delete(keys, envelopeKey)
	}
	var err error
	in.File, err = json.Marshal(keys)
	return err
}
