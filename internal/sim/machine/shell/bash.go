package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

const (
	// umaskVar holds the umask, which the interpreter lacks. As a variable, it is private to a subshell.
	umaskVar = "__umask"
	// lookupCommand replaces `command -v`, which in the interpreter searches the real file system.
	lookupCommand = "command -v"
	// noTempDir cannot exist. The interpreter opens some names under $TMPDIR on the real file system.
	noTempDir = "/dev/null/tmp"
)

// safeBuiltins reach files only through the handlers.
var safeBuiltins = []string{
	":", "[", "break", "cd", "continue", "echo", "exec", "exit", "false", "printf", "read",
	"return", "set", "shift", "test", "trap", "true", "unset", "wait",
}

// Bash is the shell. It runs -c's argument, a file, or its standard input.
var Bash = Command("+c s e u", 0, func(ctx context.Context, p *Process, opts Options) error {
	script, params, err := readScript(p, opts)
	if err != nil {
		return err
	}
	file, err := parse(script)
	if err != nil {
		return Failf(2, "%v", err)
	}
	params = append([]string{"--"}, params...)
	for _, flag := range []string{"e", "u"} {
		if opts.Has(flag) {
			params = append([]string{"-" + flag}, params...)
		}
	}
	return interpret(ctx, p, file, params)
})

func readScript(p *Process, opts Options) (script []byte, params []string, err error) {
	switch args := opts.Operands; {
	case opts.Has("c") && len(args) == 0:
		return nil, nil, Failf(2, "option -c requires an argument")
	case opts.Has("c"):
		return []byte(args[0]), args[min(2, len(args)):], nil
	case !opts.Has("s") && len(args) > 0:
		script, err = p.Files.ReadFile(args[0])
		return script, args[1:], err
	}
	script, err = io.ReadAll(p.Stdin)
	p.Stdin = nil
	return script, opts.Operands, err
}

// parse also refuses process substitution, for which the interpreter would make a real FIFO.
func parse(script []byte) (*syntax.File, error) {
	file, err := syntax.NewParser().Parse(bytes.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	for node := range syntax.Preorder(file) {
		if _, ok := node.(*syntax.ProcSubst); ok {
			return nil, NotModelled("process substitution")
		}
	}
	return file, nil
}

func interpret(ctx context.Context, p *Process, file *syntax.File, params []string) error {
	stdin, closeStdin, err := asFile(p.Stdin)
	if err != nil {
		return err
	}
	defer closeStdin()
	uid := "1000"
	if p.Files.User == vfs.Root {
		uid = "0"
	}
	env := append(slices.Clip(p.Env), fmt.Sprintf("%s=%o", umaskVar, p.Files.Umask), "UID="+uid, "EUID="+uid, "TMPDIR="+noTempDir)
	h := handlers{p}
	runner, err := interp.New(
		interp.Env(expand.ListEnviron(env...)), interp.Params(params...), interp.StdIO(stdin, p.Stdout, p.Stderr),
		interp.CallHandler(h.call), interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return h.exec }),
		interp.OpenHandler(h.open), interp.StatHandler(h.stat), interp.AccessHandler(h.access), interp.ReadDirHandler2(h.readDir),
		func(r *interp.Runner) error { r.Dir = p.Files.Dir; return nil },
	)
	if err != nil {
		return err
	}
	unset, _ := parse([]byte("unset TMPDIR"))
	file.Stmts = append(unset.Stmts, file.Stmts...)
	err = runner.Run(ctx, file)
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		return Exit(int(status))
	}
	return err
}

// asFile gives the interpreter the anonymous pipe that it needs, and would otherwise never close.
func asFile(r io.Reader) (file io.Reader, closeFile func(), err error) {
	if _, ok := r.(*os.File); ok || r == nil {
		return r, func() {}, nil
	}
	out, in, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	go func() {
		_, _ = io.Copy(in, r)
		_ = in.Close()
	}()
	return out, func() { _ = out.Close() }, nil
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
	child := Process{Kernel: h.shell.Kernel, Files: h.files(ctx), Stdin: hc.Stdin, Stdout: hc.Stdout, Stderr: hc.Stderr}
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
