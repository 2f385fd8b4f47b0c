//go:build lab

package labtest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const (
	// insideVariable tells the test binary that it is a lab's command.
	insideVariable = "SLIPWAY_LAB_TEST"
	// patience bounds every wait. It is long, as four hosts may share two busy cores.
	patience = 5 * time.Minute
)

// lab is what a test sees from inside its lab.
type lab struct {
	*testing.T
	cloud   *hcloud.Client
	started time.Time
}

// inLab runs the calling test again as the command of a new lab, where it runs scenario.
func inLab(t *testing.T, scenario func(*lab)) {
	if os.Getenv(insideVariable) == "" {
		cmd := simCommand(t, os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.Stdout = append(os.Environ(), insideVariable+"=1"), os.Stdout
		if err := cmd.Run(); err != nil {
			t.Fatalf("in the lab: %v", err)
		}
		return
	}
	l := &lab{T: t, started: time.Now(), cloud: hcloud.NewClient(
		hcloud.WithEndpoint(os.Getenv("HCLOUD_ENDPOINT")), hcloud.WithToken(os.Getenv("HCLOUD_TOKEN")))}
	defer func() {
		if t.Failed() {
			l.describe()
			l.hold()
		}
	}()
	scenario(l)
}

// simCommand runs a command in a new lab, which ends if the test binary does.
func simCommand(t *testing.T, command ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), projectFile("bin/slipway-sim"), append([]string{"--lab", "--"}, command...)...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func projectFile(name string) string { return filepath.Join("..", "..", "..", name) }

func (l *lab) hold() {
	if os.Getenv("SLIPWAY_LAB_HOLD") == "" {
		return
	}
	const settings = "/run/lab/env"
	l.must(exec.Command("sh", "-c", "export -p >"+settings).Run())
	l.step("holding the lab. Get in with:\nnsenter --all --wd --target $(pgrep -nf ^slipway-lab-world) sh -c '. %s; bash'", settings)
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-interrupted.Done()
}

// step says at once how far the test has come.
func (l *lab) step(format string, args ...any) {
	fmt.Printf("[%4.0fs] %s\n", time.Since(l.started).Seconds(), fmt.Sprintf(format, args...))
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// eventually waits until check passes, and then says what has become true.
func (l *lab) eventually(what string, check func() error) {
	l.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		err := check()
		if err == nil {
			l.step("%s", what)
			return
		}
		if time.Now().After(deadline) {
			l.Fatalf("still not so after %s: %s: %v", patience, what, err)
		}
	}
}

// slipway runs bin/slipway, shows its progress and returns its result.
func (l *lab) slipway(args ...string) string {
	l.Helper()
	cmd := exec.Command(projectFile("bin/slipway"), args...)
	cmd.Stderr = os.Stdout
	result, err := output(cmd)
	l.must(err)
	return result
}

// output returns what a command printed. The error holds all that it said.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	if cmd.Stderr == nil {
		cmd.Stderr = io.Discard
	}
	cmd.Stdout, cmd.Stderr = &stdout, io.MultiWriter(&stderr, cmd.Stderr)
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

func decode[T any](text string, err error) (value T, _ error) {
	if err == nil {
		err = json.Unmarshal([]byte(text), &value)
	}
	return value, err
}
