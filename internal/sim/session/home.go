package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	// stopTimeout is how long an engine gets to obey each signal.
	stopTimeout = 15 * time.Second
	lockPoll    = 20 * time.Millisecond
)

// A Home is a temporary SLIPWAY_HOME, with a KUBECONFIG inside it.
type Home struct {
	Dir string
}

// NewHome makes an empty home. Close it when done.
func NewHome() (Home, error) {
	dir, err := os.MkdirTemp("", "slipway-sim-")
	if err != nil {
		return Home{}, fmt.Errorf("make a temporary home: %w", err)
	}
	return Home{Dir: dir}, nil
}

// Kubeconfig returns the path that KUBECONFIG names.
func (h Home) Kubeconfig() string { return filepath.Join(h.Dir, "kubeconfig") }

// Environ returns this process's environment with the home and a world's env
// added, and without whatever could lead to a real project or a real Temporal.
func (h Home) Environ(env []string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HCLOUD_") || strings.HasPrefix(variable, "TEMPORAL_")
	})
	return slices.Concat(inherited, []string{"SLIPWAY_HOME=" + h.Dir, "KUBECONFIG=" + h.Kubeconfig()}, env)
}

// Close stops the home's engine, if one runs, and removes the home.
func (h Home) Close() error {
	if err := h.stopEngine(); err != nil {
		return fmt.Errorf("stop the engine of %s: %w", h.Dir, err)
	}
	return os.RemoveAll(h.Dir)
}

// stopEngine signals the engine for as long as it holds its lock. The lock
// shows that the recorded pid is still the engine's.
func (h Home) stopEngine() error {
	lock := flock.New(filepath.Join(h.Dir, "engine.lock"))
	defer func() { _ = lock.Close() }()
	patience, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()

	asked := 0
	for deadline := time.Now().Add(2 * stopTimeout); time.Now().Before(deadline); time.Sleep(lockPoll) {
		if free, err := lock.TryLock(); free || errors.Is(err, os.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		// An engine that is starting or stopping has the lock and no pid on file.
		switch pid, ok := h.enginePID(); {
		case ok && pid != asked:
			asked, _ = pid, syscall.Kill(pid, syscall.SIGTERM)
		case asked != 0 && patience.Err() != nil:
			_ = syscall.Kill(asked, syscall.SIGKILL)
		}
	}
	return errors.New("it still holds engine.lock")
}

func (h Home) enginePID() (pid int, ok bool) {
	data, err := os.ReadFile(filepath.Join(h.Dir, "engine.json"))
	if err != nil {
		return 0, false
	}
	var engine struct {
		PID int `json:"pid"`
	}
	err = json.Unmarshal(data, &engine)
	return engine.PID, err == nil && engine.PID > 0
}
