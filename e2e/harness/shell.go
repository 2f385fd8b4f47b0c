package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/sim/session"
)

// A Shell is a user's environment, with slipway on its PATH.
type Shell struct {
	Program string
	Env     []string
}

// NewShell returns a shell whose engine lives in home. It knows nothing of the
// real user's keys, Hetzner contexts or kubeconfig.
func NewShell(program string, home session.Home) Shell {
	return Shell{Program: program, Env: home.Environ([]string{
		"HOME=" + home.Dir,
		"XDG_CONFIG_HOME=",
		"SLIPWAY_KEY=",
		"PATH=" + filepath.Dir(program) + string(os.PathListSeparator) + os.Getenv("PATH"),
	})}
}

// With returns the shell with more variables, each written NAME=VALUE.
func (s Shell) With(variables ...string) Shell {
	s.Env = slices.Concat(s.Env, variables)
	return s
}

// Slipway prepares a run of slipway.
func (s Shell) Slipway(ctx context.Context, args ...string) *exec.Cmd {
	return s.Command(ctx, s.Program, args...)
}

// Command prepares a run of any program.
func (s Shell) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.WaitDelay = s.Env, 5*time.Second
	return cmd
}

// EnginePID returns the process ID of the running engine.
func (s Shell) EnginePID(ctx context.Context) (int, error) {
	output, err := s.Slipway(ctx, "engine", "status", "-o", "json").Output()
	if err != nil {
		return 0, fmt.Errorf("find the engine: %w", err)
	}
	var engine struct{ PID int }
	if err := json.Unmarshal(output, &engine); err != nil || engine.PID <= 0 {
		return 0, fmt.Errorf("find the engine: no pid in %s", output)
	}
	return engine.PID, nil
}
