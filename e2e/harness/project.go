package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/hetzner"
)

// All lists the project's resources of a kind, spelt as in the API: "server", "load_balancer".
func (w *World) All(kind string) []hetzner.Resource {
	return slices.DeleteFunc(w.Inventory(), func(r hetzner.Resource) bool { return r.Kind != kind })
}

// Owned lists those of a kind that carry the cluster's name as a label.
func (w *World) Owned(kind string) []hetzner.Resource {
	return slices.DeleteFunc(w.All(kind), func(r hetzner.Resource) bool { return r.Labels["slipway/cluster"] != w.Name })
}

// Requests lists those so far on a route, such as "POST /servers" or "DELETE /*/*".
func (w *World) Requests(route string) []hetzner.Request {
	return slices.DeleteFunc(w.API.Requests(), func(r hetzner.Request) bool { return !takes(r, route) })
}

// Made counts how often a collection, such as "/servers", has had a resource added.
func (w *World) Made(collection string) int {
	return len(slices.DeleteFunc(w.Requests("POST "+collection), func(r hetzner.Request) bool { return r.Status != http.StatusCreated }))
}

// Changes lists the requests so far that have changed the project.
func (w *World) Changes() []hetzner.Request {
	return slices.DeleteFunc(w.API.Requests(), func(r hetzner.Request) bool {
		return r.Method == http.MethodGet || r.Status >= http.StatusBadRequest
	})
}

// A Snapshot is all that the API says of each resource in the project.
type Snapshot map[string]string

// Snapshot reads the whole project.
func (w *World) Snapshot() Snapshot {
	w.t.Helper()
	snapshot := Snapshot{}
	for _, r := range w.Inventory() {
		request, err := w.Cloud.NewRequest(w.t.Context(), http.MethodGet, fmt.Sprintf("/%ss/%d", r.Kind, r.ID), nil)
		require.NoError(w.t, err)
		var body json.RawMessage
		_, err = w.Cloud.Do(request, &body)
		require.NoError(w.t, err, "read %s %s", r.Kind, r.Name)
		snapshot[r.Kind+" "+r.Name] = string(body)
	}
	return snapshot
}

// RequireUnchanged requires the project to be exactly as it was.
func (w *World) RequireUnchanged(before Snapshot) {
	w.t.Helper()
	require.Equal(w.t, before, w.Snapshot(), "the project has changed")
}

// RequireGone requires that the project is as it was and that slipway has no such cluster.
func (w *World) RequireGone(before Snapshot) {
	w.t.Helper()
	w.RequireUnchanged(before)
	w.Fails("status", w.Name).Says("no such cluster")
}
