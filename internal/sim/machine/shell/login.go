package shell

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

// login runs each command of its standard input as soon as it is complete, and ends with the status of the last.
// On a terminal it shows a prompt, and outlives a syntax error.
func login(ctx context.Context, p *Process) error {
	runner, err := newRunner(ctx, p, nil, []string{"--"})
	if err != nil {
		return err
	}
	input := bufio.NewReader(p.Stdin)
	var last error
	for {
		prompt(p)
		command, err := readCommand(input)
		switch {
		case errors.Is(err, io.EOF):
			return last
		case err != nil && p.Terminal == nil:
			return Failf(2, "%v", err)
		case err != nil:
			p.Logf("bash: %v", err)
			last = Exit(2)
			continue
		}
		for _, statement := range command.Stmts {
			if last = asExit(runner.Run(ctx, statement)); runner.Exited() || ctx.Err() != nil {
				return last
			}
		}
	}
}

func prompt(p *Process) {
	if p.Terminal == nil {
		return
	}
	sign := "$"
	if p.Files.User == vfs.Root {
		sign = "#"
	}
	_ = p.Printf("%s%s ", p.Files.User, sign) // the next read finds out that the client has gone
}

// readCommand reads lines until they make a whole command. Input that ends in any way gives io.EOF.
func readCommand(input *bufio.Reader) (*syntax.File, error) {
	var text string
	for {
		line, readErr := input.ReadString('\n')
		if text += line; text == "" {
			return nil, io.EOF
		}
		command, err := parse([]byte(text))
		if readErr != nil || !syntax.IsIncomplete(err) && !strings.HasSuffix(text, "\\\n") && (err != nil || !hasOpenHeredoc(command)) {
			return command, err
		}
	}
}

// hasOpenHeredoc finds one that the parser has ended with the input, as bash does.
func hasOpenHeredoc(command *syntax.File) bool {
	for node := range syntax.Preorder(command) {
		if r, ok := node.(*syntax.Redirect); ok && (r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc) && !r.ClosePos.IsValid() {
			return true
		}
	}
	return false
}
