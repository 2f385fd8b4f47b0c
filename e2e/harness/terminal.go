package harness

import (
	"context"
	"io"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
)

// OnTerminal runs slipway on a terminal at which a line is typed. Stdout is all that the screen was sent.
func (w *World) OnTerminal(typed string, args ...string) Result {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	cmd := w.shell.With("TERM=xterm").Slipway(ctx, args...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 100})
	require.NoError(w.t, err)
	defer terminal.Close()
	_, err = io.WriteString(terminal, typed+"\n")
	require.NoError(w.t, err)

	screen, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error.
	_ = cmd.Wait()
	result := Result{t: w.t, Status: cmd.ProcessState.ExitCode(), Stdout: string(screen)}
	w.t.Logf("$ slipway %v, on a terminal\n%q", args, result)
	return result
}
