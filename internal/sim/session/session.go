// Package session runs commands against a test world, in a temporary home that
// keeps them away from the user's own clusters, engine and kubeconfig.
package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
)

// Settings are all that the product is told about a world.
type Settings struct {
	Token, ReadOnlyToken string
	// Endpoint is the URL of the Hetzner API, with its /v1.
	Endpoint string
	// Catalog is a file or URL.
	Catalog string
	// Proxy is a SOCKS5 URL, or empty where nodes are reached directly.
	Proxy string
	// Speed is how many times as fast as the real cloud the world runs.
	Speed float64
}

// Env returns the settings as environment variables.
func (s Settings) Env() []string {
	return []string{
		"HCLOUD_TOKEN=" + s.Token,
		"HCLOUD_ENDPOINT=" + s.Endpoint,
		"SLIPWAY_CATALOG=" + s.Catalog,
		"SLIPWAY_PROXY=" + s.Proxy,
		"SLIPWAY_TIME_SCALE=" + strconv.FormatFloat(1/s.Speed, 'f', -1, 64),
		"SLIPWAY_SIM_READONLY_TOKEN=" + s.ReadOnlyToken,
	}
}

// Run runs a command with env in a new [Home], on this process's standard
// streams, and then closes the home. Signals are passed on, and the end of ctx
// is passed on as SIGTERM. The status is the command's, as a shell reports it.
func Run(ctx context.Context, env, command []string) (status int, err error) {
	// Held until the end, so that a second Ctrl-C cannot cut the clean-up short.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)

	home, err := NewHome()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, home.Close()) }()

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Env = home.Environ(env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("start the command: %w", err)
	}
	return wait(cmd, signals)
}

func wait(cmd *exec.Cmd, signals <-chan os.Signal) (int, error) {
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case received := <-signals:
			_ = cmd.Process.Signal(received) // It fails only if the command has just ended.
		case err := <-done:
			if cmd.ProcessState == nil {
				return 0, err
			}
			return exitStatus(cmd.ProcessState), nil
		}
	}
}

func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
