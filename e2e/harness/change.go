package harness

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
)

// statusPause keeps a test that waits on status from taking the processor from the engine.
const statusPause = 500 * time.Millisecond

// Plan is what scripts read from `slipway plan -o json`.
type Plan struct {
	Changes []struct{ Action, Subject, Detail string }
	Hazards []string
	Cost    struct{ Before, After float64 }
}

// Plan asks what bringing the cluster to [World.File] would take.
func (w *World) Plan(keys string) Plan {
	w.t.Helper()
	return JSON[Plan](w.Must("plan", "-f", w.File(keys), "-o", "json"))
}

// Change applies [World.File], and requires that a second plan is empty.
func (w *World) Change(keys string, flags ...string) Result {
	w.t.Helper()
	result := w.Must(append([]string{"apply", "-f", w.File(keys)}, flags...)...)
	require.Empty(w.t, w.Plan(keys).Changes, "the second plan")
	return result
}

// Signal sends the cluster's workflow a payload, written in JSON.
func (w *World) Signal(temporal client.Client, name, payload string) {
	w.t.Helper()
	require.NoError(w.t, temporal.SignalWorkflow(w.t.Context(), w.WorkflowID(), "", name, json.RawMessage(payload)))
}

// AwaitStatus returns the first status of which the condition holds.
func (w *World) AwaitStatus(what string, condition func(Status) bool) (status Status) {
	w.t.Helper()
	var output []byte
	defer func() { w.t.Logf("the last status, waiting until %s:\n%s", what, output) }()
	w.Eventually(what, func() bool {
		time.Sleep(statusPause)
		var err error
		output, err = w.shell.Slipway(w.t.Context(), "status", w.Name, "-o", "json").Output()
		require.NoError(w.t, err)
		status = Status{}
		require.NoError(w.t, json.Unmarshal(output, &status))
		return condition(status)
	})
	return status
}

// AwaitVerdicts returns when this many requests have their verdict, and nothing runs.
func (w *World) AwaitVerdicts(requests int) Status {
	w.t.Helper()
	return w.AwaitStatus("every request has its verdict", func(s Status) bool { return s.Operation == nil && s.Requests.Settled() >= requests })
}

// AwaitEnd returns when an operation of this kind is the last, and nothing runs.
func (w *World) AwaitEnd(kind string) Status {
	w.t.Helper()
	return w.AwaitStatus("the "+kind+" has ended", func(s Status) bool { return s.Operation == nil && s.LastOperation.Kind == kind })
}

// DesiredFile writes the desired state on record as a cluster file, and returns its path.
func (w *World) DesiredFile(temporal client.Client) string {
	w.t.Helper()
	answer, err := temporal.QueryWorkflow(w.t.Context(), w.WorkflowID(), "", "record")
	require.NoError(w.t, err)
	var memory struct {
		Record struct {
			Cluster struct{ Spec json.RawMessage }
		}
	}
	require.NoError(w.t, answer.Get(&memory))
	path := filepath.Join(w.Dir, "desired.json")
	require.NoError(w.t, os.WriteFile(path, memory.Record.Cluster.Spec, 0o600))
	return path
}

// NewToken returns a token of the form that Hetzner's have.
func NewToken() string { return (rand.Text() + rand.Text() + rand.Text())[:64] }
