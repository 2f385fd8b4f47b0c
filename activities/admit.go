package activities

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Application is a request for a new cluster, as anyone with access to Temporal may have typed it.
type Application struct {
	// Name is the one in the workflow's ID.
	Name     string                   `json:"name"`
	File     json.RawMessage          `json:"file"`
	Settings state.Settings           `json:"settings,omitzero"`
	Secrets  map[string]secret.Sealed `json:"secrets,omitempty"`
}

// Admit checks a cluster file and gives the cluster its ID.
func (a *Activities) Admit(_ context.Context, in Application) (state.Cluster, error) {
	desired, err := spec.Parse(in.File)
	if err != nil {
		return state.Cluster{}, fault.Permanentf("Check the file with `slipway validate`.", "%w", err)
	}
	const idAdvice = "Start the workflow with the ID cluster-NAME."
	if err := spec.CheckName(in.Name); err != nil {
		return state.Cluster{}, fault.Permanentf(idAdvice, "the workflow ID does not name a cluster: %w", err)
	}
	if desired.Name = cmp.Or(desired.Name, in.Name); desired.Name != in.Name {
		return state.Cluster{}, fault.Permanentf(idAdvice, "the file names the cluster %s, but the workflow ID names %s", desired.Name, in.Name)
	}
	// All settings come from one side: the worker's token never goes to an endpoint that the input chose.
	if in.Settings.Token == "" {
		if in.Settings, err = a.ownSettings(); err != nil {
			return state.Cluster{}, fault.Permanentf("Restart the worker with a token, or use the output of `slipway seal` as the input.", "the worker has %w", err)
		}
	}
	return state.Cluster{ID: secret.Random(16), Spec: desired, Settings: in.Settings, Secrets: in.Secrets, Ranges: state.DefaultRanges()}, nil
}

// GenerateKeys makes the cluster's keys, certificate authorities and join tokens, sealed.
func (a *Activities) GenerateKeys(_ context.Context, distribution spec.Distribution) (state.Keys, error) {
	d, err := distro.For(distribution)
	if err != nil {
		return state.Keys{}, err
	}
	return d.NewKeys(a.key), nil
}
