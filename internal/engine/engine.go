// Package engine embeds a Temporal server, its UI and a worker in one process that answers only
// the user who owns it.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/client"
)

const (
	namespace = "default"

	// lockPatience outlasts another command's glance at the lock, but not another engine.
	lockPatience = 500 * time.Millisecond
	// shutdownLimit cuts a stuck shutdown short. No state depends on a clean one.
	shutdownLimit = 10 * time.Second
	pollInterval  = 10 * time.Millisecond
)

// Engine is the embedded engine whose database, keys and log are in the folder Home.
type Engine struct {
	Home string
}

// Info describes a running engine. It holds no secret.
type Info struct {
	PID int `json:"pid"`
	// Address is the host and port of Temporal's frontend.
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	// UI is the web UI's URL. A browser gets in through Engine.LoginURL.
	UI        string    `json:"ui"`
	Log       string    `json:"log"`
	StartedAt time.Time `json:"startedAt"`
}

// Run serves in the foreground until ctx ends. It calls startWorker once Temporal answers, and
// that worker's stop before Temporal goes away. It fails if the home already has an engine.
func (e Engine) Run(ctx context.Context, startWorker func(client.Client) (stop func(), err error)) error {
	if err := e.prepareHome(); err != nil {
		return err
	}
	lock, err := e.lock(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()

	var started teardown
	err = e.start(ctx, startWorker, &started)
	if err == nil {
		e.boundLog(ctx)
	}
	return errors.Join(err, started.run())
}

func (e Engine) lock(ctx context.Context) (*flock.Flock, error) {
	patience, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(e.path(lockFile))
	_, err := lock.TryLockContext(patience, pollInterval)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("an engine is already running in %s; `slipway engine stop` stops it", e.Home)
	}
	return lock, err
}

func (e Engine) start(ctx context.Context, startWorker func(client.Client) (func(), error), started *teardown) error {
	if err := e.ensureIdentity(); err != nil {
		return fmt.Errorf("making the engine's certificate: %w", err)
	}
	uiListener, address, err := e.claimPorts()
	if err != nil {
		return fmt.Errorf("choosing the engine's ports: %w", err)
	}
	started.add(func() { _ = uiListener.Close() })
	info := Info{
		PID:       os.Getpid(),
		Address:   address.String(),
		Namespace: namespace,
		UI:        "http://" + uiListener.Addr().String(),
		Log:       e.path(logFile),
		StartedAt: time.Now().UTC().Truncate(time.Second),
	}

	steps := []struct {
		name  string
		start func() (stop func(), err error)
	}{
		{"starting Temporal", func() (func(), error) { return e.startServer(ctx, address) }},
		{"starting the worker", func() (func(), error) { return e.connect(ctx, info, startWorker) }},
		{"starting the UI", func() (func(), error) { return e.startUI(uiListener, info) }},
		{"recording the engine's address", func() (func(), error) { return e.announce(info) }},
	}
	for _, step := range steps {
		stop, err := step.start()
		if err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		started.add(stop)
	}
	slog.Info("engine started", "pid", info.PID, "address", info.Address, "ui", info.UI)
	return nil
}

// connect starts the worker on a client of its own.
func (e Engine) connect(ctx context.Context, info Info, startWorker func(client.Client) (func(), error)) (stop func(), err error) {
	options, err := e.ClientOptions(info)
	if err != nil {
		return nil, err
	}
	options.Logger = sdkLogger(slog.LevelInfo)
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, err
	}
	stopWorker, err := startWorker(temporal)
	if err != nil {
		temporal.Close()
		return nil, err
	}
	return func() {
		stopWorker()
		temporal.Close()
	}, nil
}

// teardown stops what was started, last first.
type teardown []func()

func (t *teardown) add(stop func()) { *t = append(*t, stop) }

func (t teardown) run() error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, stop := range slices.Backward(t) {
			stop()
		}
	}()
	select {
	case <-done:
		return nil
	case <-time.After(shutdownLimit):
		return fmt.Errorf("gave up on a clean shutdown after %s", shutdownLimit)
	}
}
