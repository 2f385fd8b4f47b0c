package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/script"
)

// jobsDir holds each job's log, and a mark for each that has finished.
const jobsDir = "/var/lib/slipway/jobs"

// ExitError is a script that ran and failed.
type ExitError struct {
	Status int
	// Output is the end of what it printed, as plain text.
	Output string
}

func (e *ExitError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the script exited with status %d\n%s", e.Status, e.Output))
}

// Query runs a script that is safe to cut short, and returns what it printed, as plain text.
func (h *Host) Query(ctx context.Context, s script.Script) (string, error) {
	return h.run(ctx, "bash -s", script.Join("{\nset -euo pipefail\n", s, "} </dev/null\n"))
}

// Job runs a script to success at most once.
//
// It has no terminal and prints to a file, so it outlives a dropped connection. The lock makes the next
// attempt wait for it, and the mark then tells that attempt that nothing is left to do. The script is one
// compound command, so bash runs none of it if only a part arrives.
func (h *Host) Job(ctx context.Context, name string, s script.Script) error {
	log, done := jobsDir+"/"+name+".log", jobsDir+"/"+name+".done"
	_, err := h.run(ctx, "flock /run/slipway.lock bash -s", script.Join(
		script.Shell("if [ ! -e %s ]; then", done),
		script.Shell("mkdir -p %[1]s && chmod 0700 %[1]s || exit 1", jobsDir),
		"(\nset -euo pipefail\n", s,
		script.Shell(") </dev/null >%s 2>&1", log),
		"status=$?\n",
		script.Shell(`if [ "$status" -ne 0 ]; then tail -n 15 %s >&2; exit "$status"; fi`, log),
		script.Command("touch", done),
		"fi\n"))
	return err
}

// Forget lets jobs that have finished run again.
func Forget(jobs ...string) (s script.Script) {
	for _, name := range jobs {
		s += script.Command("rm", "-f", jobsDir+"/"+name+".done")
	}
	return s
}

// run sends the script on standard input, which keeps its secrets off every command line.
func (h *Host) run(ctx context.Context, shell string, s script.Script) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, h.target.Timing.Job)
	defer cancel()
	defer context.AfterFunc(ctx, h.Close)()

	session, err := h.client.NewSession()
	if err != nil {
		return "", fmt.Errorf("lost the connection to %s: %w", h.target.Address, err)
	}
	defer session.Close()
	if h.target.User != "root" {
		shell = "sudo -n " + shell
	}
	var stdout, stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = strings.NewReader(string(s)), &stdout, &stderr
	err = session.Run(shell)

	exit, exited := errors.AsType[*ssh.ExitError](err)
	switch {
	case err == nil:
		return strings.TrimSpace(fault.PlainText(stdout.String())), nil
	case exited:
		return "", &ExitError{Status: exit.ExitStatus(), Output: fault.PlainText(stderr.String())}
	case ctx.Err() != nil:
		return "", fmt.Errorf("stopped waiting for the script on %s: %w", h.target.Address, ctx.Err())
	}
	return "", fmt.Errorf("lost the connection to %s: %w", h.target.Address, err)
}
