package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	// launchAttempts covers an engine that loses a port to another program before it can listen,
	// which the Temporal server answers by ending the process.
	launchAttempts = 3
	startLimit     = 2 * time.Minute
	// killAfter leaves a stopping engine the time to give up by itself.
	killAfter = shutdownLimit + 2*time.Second
)

// announce tells Status that the engine serves, until withdraw is called or the process dies.
func (e Engine) announce(info Info) (withdraw func(), err error) {
	content, err := json.Marshal(info)
	if err != nil {
		return nil, err
	}
	if err := e.writeFile(infoFile, content); err != nil {
		return nil, err
	}
	lock := flock.New(e.path(infoFile))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return func() {
		_ = os.Remove(lock.Path())
		_ = lock.Close()
	}, nil
}

// Status describes the engine, if it serves. One that is starting or stopping does not.
func (e Engine) Status() (info Info, running bool, err error) {
	if serving, err := e.held(infoFile); !serving {
		return Info{}, false, err
	}
	content, err := os.ReadFile(e.path(infoFile))
	if errors.Is(err, fs.ErrNotExist) {
		return Info{}, false, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &info)
	}
	if err != nil {
		return Info{}, false, fmt.Errorf("reading %s: %w", e.path(infoFile), err)
	}
	return info, true, nil
}

// Ensure returns the running engine. If there is none, it starts command, which must call Run,
// as a process that outlives the caller and its terminal, and waits until it serves.
// The process gets the caller's environment, with SLIPWAY_HOME set to the home.
func (e Engine) Ensure(ctx context.Context, command []string) (Info, error) {
	if info, running, err := e.Status(); running || err != nil {
		return info, err
	}
	if err := e.prepareHome(); err != nil {
		return Info{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit,
		fmt.Errorf("the engine did not answer within %s; see %s", startLimit, e.path(logFile)))
	defer cancel()

	turn := flock.New(e.path(launchFile))
	if _, err := turn.TryLockContext(ctx, pollInterval); err != nil {
		return Info{}, fmt.Errorf("waiting for another command to start the engine: %w", err)
	}
	defer func() { _ = turn.Close() }()

	for attempt := 1; ; attempt++ {
		if info, running, err := e.settle(ctx); running || err != nil {
			return info, err
		}
		info, err := e.launch(ctx, command)
		if _, died := errors.AsType[*exec.ExitError](err); !died || attempt == launchAttempts {
			return info, err
		}
	}
}

// settle is Status, once no engine is starting or stopping.
func (e Engine) settle(ctx context.Context) (info Info, running bool, err error) {
	for {
		if info, running, err := e.Status(); running || err != nil {
			return info, running, err
		}
		if alive, err := e.held(lockFile); !alive {
			return Info{}, false, err
		}
		if err := pause(ctx); err != nil {
			return Info{}, false, err
		}
	}
}

// launch starts command and waits until an engine serves or the command ends.
func (e Engine) launch(ctx context.Context, command []string) (Info, error) {
	output, logStart, err := e.openLog()
	if err != nil {
		return Info{}, fmt.Errorf("opening the engine's log: %w", err)
	}
	defer func() { _ = output.Close() }()
	process, err := e.detach(command, output)
	if err != nil {
		return Info{}, fmt.Errorf("starting the engine: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- process.Wait() }()

	for {
		select {
		case <-ctx.Done():
			return Info{}, context.Cause(ctx)
		case err := <-exited:
			return Info{}, fmt.Errorf("the engine did not start (%w); the end of %s:\n%s",
				cmp.Or(err, errors.New("it was stopped")), e.path(logFile), e.logEnd(logStart))
		case <-time.After(pollInterval):
			if info, running, err := e.Status(); running || err != nil {
				return info, err
			}
		}
	}
}

func (e Engine) detach(command []string, output *os.File) (*exec.Cmd, error) {
	if _, err := user.Current(); err != nil {
		return nil, fmt.Errorf("Temporal's server starts only for a user with a name: %w. Add this one to /etc/passwd", err)
	}
	program, err := exec.LookPath(command[0])
	if err != nil {
		return nil, err
	}
	if program, err = filepath.Abs(program); err != nil {
		return nil, err
	}
	process := exec.Command(program, command[1:]...)
	process.Dir = "/"
	process.Env = append(os.Environ(), "SLIPWAY_HOME="+e.path("."))
	process.Stdout, process.Stderr = output, output
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return process, process.Start()
}

// Stop ends the engine, if there is one, and waits until it is gone. Its workflows go on at the
// next start.
func (e Engine) Stop(ctx context.Context) error {
	info, running, err := e.settle(ctx)
	if !running {
		return err
	}
	process, err := os.FindProcess(info.PID)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	if err := process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stopping the engine, process %d: %w", info.PID, err)
	}
	lastResort := time.AfterFunc(killAfter, func() { _ = process.Kill() })
	defer lastResort.Stop()

	for {
		if alive, err := e.held(lockFile); !alive {
			return err
		}
		// Another command may have started a new engine between two looks.
		if next, running, _ := e.Status(); running && next.PID != info.PID {
			return nil
		}
		if err := pause(ctx); err != nil {
			return fmt.Errorf("waiting for the engine, process %d, to stop: %w", info.PID, err)
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pollInterval):
		return nil
	}
}
