package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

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

// Bash is the shell. It runs -c's argument, a file, or its standard input; with -l alone, a person's commands.
var Bash = Command("+c s e u l", 0, func(ctx context.Context, p *Process, opts Options) error {
	if len(p.Args) == 2 && opts.Has("l") {
		return login(ctx, p)
	}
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
	runner, err := newRunner(ctx, p, stdin, params)
	if err != nil {
		return err
	}
	return asExit(runner.Run(ctx, file))
}

func newRunner(ctx context.Context, p *Process, stdin io.Reader, params []string) (*interp.Runner, error) {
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
		return nil, err
	}
	unset, _ := parse([]byte("unset TMPDIR"))
	return runner, runner.Run(ctx, unset.Stmts[0])
}

func asExit(err error) error {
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
