package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Slipway's exit statuses.
const (
	Done     = 0
	Failed   = 1
	BadInput = 2
)

// Must runs slipway and requires it to succeed.
func (w *World) Must(args ...string) Result {
	w.t.Helper()
	return w.Run(args...).Exits(Done)
}

// Fails runs slipway and requires that the operation fails or is refused.
func (w *World) Fails(args ...string) Result {
	w.t.Helper()
	return w.Run(args...).Exits(Failed)
}

// Run runs slipway to its end, with no terminal.
func (w *World) Run(args ...string) Result {
	w.t.Helper()
	return w.Begin(args...).Wait()
}

// Begin starts slipway in the background.
func (w *World) Begin(args ...string) *Process {
	w.t.Helper()
	return w.begin(w.shell.Program, args...)
}

// Create makes the cluster of [World.File].
func (w *World) Create(keys string) Result {
	w.t.Helper()
	return w.Must("create", "-f", w.File(keys))
}

// Delete removes the cluster.
func (w *World) Delete(flags ...string) Result {
	w.t.Helper()
	return w.Must(append([]string{"delete", w.Name, "--yes"}, flags...)...)
}

// Script runs lines as a user would type them, with the cluster's name in $NAME. The first that fails ends it.
func (w *World) Script(lines string) Result {
	w.t.Helper()
	return w.With("NAME="+w.Name).begin("sh", "-ec", lines).Wait()
}

// Needs skips the test unless the program is installed.
func Needs(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
}

// A Process is a command that has been started.
type Process struct {
	t      *testing.T
	cmd    *exec.Cmd
	ended  chan struct{}
	result Result
}

func (w *World) begin(program string, args ...string) *Process {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	p := &Process{t: w.t, cmd: w.shell.Command(ctx, program, args...), ended: make(chan struct{})}
	var stdout, stderr strings.Builder
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = w.Dir, &stdout, &stderr
	w.t.Cleanup(cancel)
	require.NoError(w.t, p.cmd.Start())
	go func(start time.Time) {
		defer close(p.ended)
		_ = p.cmd.Wait() // The exit status tells.
		p.result = Result{t: w.t, Status: p.cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
		// The transcript shows if the test fails, or with -v.
		w.t.Logf("$ %s %s (%s)\n%s", filepath.Base(program), strings.Join(args, " "), time.Since(start).Round(time.Millisecond), p.result)
	}(time.Now())
	w.t.Cleanup(func() { <-p.ended })
	return p
}

// Wait returns when the command has ended.
func (p *Process) Wait() Result {
	<-p.ended
	return p.result
}

// Interrupt presses Ctrl-C.
func (p *Process) Interrupt() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(os.Interrupt))
}

// Result is how a command ended. Status is -1 if it was killed.
type Result struct {
	Status         int
	Stdout, Stderr string

	t *testing.T
}

func (r Result) String() string {
	return fmt.Sprintf("%s%sexit status %d", r.Stderr, r.Stdout, r.Status)
}

// Exits requires an exit status.
func (r Result) Exits(status int) Result {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "exit status")
	return r
}

// Says requires a match for each regular expression, in any letter case, in what the command concluded:
// its results and its error, but not its progress.
func (r Result) Says(patterns ...string) Result {
	r.t.Helper()
	_, failure, _ := strings.Cut("\n"+r.Stderr, "\nError: ")
	for _, pattern := range patterns {
		require.Regexp(r.t, "(?i)"+pattern, r.Stdout+failure)
	}
	return r
}

// JSON decodes a command's results.
func JSON[T any](r Result) (value T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.Stdout), &value))
	return value
}
