// Package shell runs a simulated machine's processes: bash, and programs written in Go.
// Nothing in it reaches the real file system or starts a real program.
package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/mirror"
)

// DefaultPath is where logins and units look for programs.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

// Exit statuses with a fixed meaning.
const (
	statusCannotExecute = 126
	statusNotFound      = 127
	statusKilled        = 137
)

// Program is what an executable file does. An error is printed and gives status 1, unless Exit or Failf made it.
type Program func(ctx context.Context, p *Process) error

// Kernel is what the processes of one machine share.
type Kernel struct {
	Arch catalog.Arch
	// Programs are keyed by the name that a stand-in binary gives itself.
	Programs map[string]Program
	// BeforeExec sees each program about to start. Its error is the program's.
	BeforeExec Program
}

// Process is one run of a program. To start a child, change a copy and call Run.
type Process struct {
	Kernel *Kernel
	Args   []string
	Env    []string // NAME=value; the last of a name counts
	Files  vfs.View
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	// Terminal is nil for a process that has none.
	Terminal Terminal
	// Version is that of the running binary.
	Version string
}

// Terminal is a login's pseudo-terminal.
type Terminal interface {
	Size() (rows, columns int)
}

// Name is the program as it was called, without its directory.
func (p *Process) Name() string { return path.Base(p.Args[0]) }

// Getenv returns a variable of the environment, or nothing.
func (p *Process) Getenv(name string) string {
	for _, pair := range slices.Backward(p.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// Printf writes to standard output.
func (p *Process) Printf(format string, args ...any) error {
	_, err := fmt.Fprintf(p.Stdout, format, args...)
	return err
}

// Logf writes a line to standard error, where a failure to write stops nothing.
func (p *Process) Logf(format string, args ...any) {
	_, _ = fmt.Fprintf(p.Stderr, format+"\n", args...)
}

// NeedRoot fails for any other user.
func (p *Process) NeedRoot() error {
	if p.Files.User != vfs.Root {
		return errors.New("operation not permitted: must be run as root")
	}
	return nil
}

// LookPath finds the executable file that a command name stands for.
func (p *Process) LookPath(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, p.Files.Access(name, vfs.Execute)
	}
	for dir := range strings.SplitSeq(p.Getenv("PATH"), ":") {
		if file := path.Join(dir, name); p.Files.Access(file, vfs.Execute) == nil {
			return file, nil
		}
	}
	return "", Failf(statusNotFound, "command not found")
}

// Run runs a command as a child. It has printed any failure, and returns it as a bare exit status.
func (p Process) Run(ctx context.Context, args ...string) error {
	p.Args = args
	err := p.exec(ctx)
	if ctx.Err() != nil {
		return Exit(statusKilled)
	}
	if err != nil && err.Error() != "" {
		p.Logf("%s: %v", p.Name(), err)
	}
	return Exit(Status(err))
}

func (p *Process) exec(ctx context.Context) error {
	file, err := p.LookPath(p.Args[0])
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Failf(statusNotFound, "no such file or directory")
	case errors.Is(err, fs.ErrPermission):
		return Failf(statusCannotExecute, "permission denied")
	case err != nil:
		return err
	}
	content, err := p.Files.ReadFile(file)
	if err != nil {
		return err
	}
	if script, ok := bytes.CutPrefix(content, []byte("#!")); ok {
		interpreter, _, _ := bytes.Cut(script, []byte("\n"))
		return p.Run(ctx, slices.Concat(strings.Fields(string(interpreter)), []string{file}, p.Args[1:])...)
	}
	binary, err := mirror.ParseBinary(content)
	if err != nil || binary.Arch != p.Kernel.Arch {
		return Failf(statusCannotExecute, "cannot execute binary file: exec format error")
	}
	program := p.Kernel.Programs[binary.Program]
	if program == nil {
		return NotModelled("running " + binary.Program)
	}
	p.Version = binary.Version
	if err := p.Kernel.BeforeExec(ctx, p); err != nil {
		return err
	}
	return program(ctx, p)
}

type exitError struct {
	status  int
	message string
}

func (e exitError) Error() string { return e.message }

// Exit ends a program with a status and no message.
func Exit(status int) error {
	if status == 0 {
		return nil
	}
	return exitError{status: status}
}

// Failf ends a program with a status and a message.
func Failf(status int, format string, args ...any) error {
	return exitError{status, fmt.Sprintf(format, args...)}
}

// NotModelled ends a program that was asked for something which the real one may well do.
func NotModelled(what string) error { return Failf(2, "the simulator does not model %s", what) }

// Status is the exit status that a program's error stands for.
func Status(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	if err != nil {
		return 1
	}
	return 0
}

// Sleep waits, unless the process is killed first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
