package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/interp"

	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

// safeBuiltins reach files only through the handlers.
var safeBuiltins = []string{
	":", "[", "break", "cd", "continue", "echo", "exec", "exit", "false", "printf", "read",
	"return", "set", "shift", "test", "trap", "true", "unset", "wait",
}

// handlers connect the interpreter to the shell's process.
type handlers struct{ shell *Process }

func (h handlers) call(_ context.Context, args []string) ([]string, error) {
	switch name := args[0]; {
	case name == "umask" && len(args) == 2:
		mask, err := strconv.ParseUint(args[1], 8, 9)
		return []string{"eval", fmt.Sprintf("%s=%o", umaskVar, mask)}, err
	case name == "command" && len(args) == 3 && args[1] == "-v":
		return []string{lookupCommand, args[2]}, nil
	case name == "trap":
		for _, arg := range args[1:] {
			if _, err := parse([]byte(arg)); err != nil {
				return nil, err
			}
		}
	case interp.IsBuiltin(name) && !slices.Contains(safeBuiltins, name):
		return nil, NotModelled("this use of the builtin " + name)
	}
	return args, nil
}

func (h handlers) exec(ctx context.Context, args []string) error {
	hc := interp.HandlerCtx(ctx)
	child := Process{Kernel: h.shell.Kernel, Files: h.files(ctx), Stdin: hc.Stdin, Stdout: hc.Stdout, Stderr: hc.Stderr, Terminal: h.shell.Terminal}
	if hc.Stdin == nil {
		child.Stdin = scriptInput{}
	}
	for name, variable := range hc.Env.Each {
		if variable.Exported && variable.IsSet() {
			child.Env = append(child.Env, name+"="+variable.String())
		}
	}
	var err error
	if args[0] == lookupCommand {
		err = printPath(&child, args[1])
	} else {
		err = child.Run(ctx, args...)
	}
	if err != nil {
		return interp.ExitStatus(Status(err))
	}
	return nil
}

func printPath(p *Process, name string) error {
	file, err := p.LookPath(name)
	if err != nil {
		return Exit(1)
	}
	return p.Printf("%s\n", file)
}

// scriptInput is the standard input of a script that itself came from standard input.
type scriptInput struct{}

func (scriptInput) Read([]byte) (int, error) {
	return 0, errors.New("reading standard input would swallow the rest of the script")
}

func (h handlers) files(ctx context.Context) vfs.View {
	hc, files := interp.HandlerCtx(ctx), h.shell.Files
	mask, _ := strconv.ParseUint(hc.Env.Get(umaskVar).String(), 8, 9)
	files.Dir, files.Umask = hc.Dir, fs.FileMode(mask)
	return files
}

func (h handlers) open(ctx context.Context, name string, flag int, _ fs.FileMode) (io.ReadWriteCloser, error) {
	return h.files(ctx).Open(ctx, name, flag)
}

func (h handlers) stat(ctx context.Context, name string, follow bool) (fs.FileInfo, error) {
	if follow {
		return h.files(ctx).Stat(name)
	}
	return h.files(ctx).Lstat(name)
}

func (h handlers) access(ctx context.Context, name string, mode interp.AccessMode) error {
	return h.files(ctx).Access(name, vfs.Permission(mode))
}

func (h handlers) readDir(ctx context.Context, name string) ([]fs.DirEntry, error) {
	return h.files(ctx).ReadDir(name)
}
