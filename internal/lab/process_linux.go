package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/slipway/slipway/internal/lab/host"
)

// The lab's processes are the running program again, under these names.
const (
	// initRole is pid 1 of the lab's namespaces: when it ends, the kernel ends all else in them.
	initRole = "slipway-lab-init"
	// worldRole serves the API, runs the hosts and runs the command.
	worldRole = "slipway-lab-world"
	// janitorRole stays outside and removes the cgroups, which alone do not go with the namespaces.
	janitorRole = "slipway-lab-janitor"
)

const (
	// statusOwnFailure lies outside the range that commands use.
	statusOwnFailure = 125
	lifelineFD       = 3
)

func playRole() {
	var play func(setup) (int, error)
	switch os.Args[0] {
	case initRole:
		play = playInit
	case worldRole:
		play = playWorld
	case janitorRole:
		play = playJanitor
	case host.Role:
		log.Fatal(host.Enter())
	default:
		return
	}
	log.SetFlags(0)
	log.SetPrefix("lab: ")
	var s setup
	status, err := 0, json.Unmarshal([]byte(os.Args[1]), &s)
	if err == nil {
		status, err = play(s)
	}
	if err != nil {
		log.Print(err)
		status = statusOwnFailure
	}
	os.Exit(status)
}

func (s setup) process(ctx context.Context, role string) *exec.Cmd {
	text, err := json.Marshal(s)
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Err = []string{role, string(text)}, err
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// startWithSignals starts a process and passes on the signals that would end this one, until stop is called.
func startWithSignals(cmd *exec.Cmd) (stop func(), err error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received) // It fails only if the process has just ended.
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}, nil
}

func awaitLifeline() {
	_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline")) // An error cuts it too.
}

func playJanitor(s setup) (int, error) {
	awaitLifeline()
	return 0, s.Cgroup.Remove()
}

func playInit(s setup) (int, error) {
	syscall.CloseOnExec(lifelineFD)
	go func() {
		awaitLifeline()
		os.Exit(statusOwnFailure)
	}()
	// All the lab's scratch files go into a /run of its own, and so vanish with it.
	if err := errors.Join(syscall.Mount("proc", "/proc", "proc", 0, ""), syscall.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755")); err != nil {
		return 0, fmt.Errorf("mount the lab's /proc and /run: %w", err)
	}
	world := s.process(context.Background(), worldRole)
	stop, err := startWithSignals(world)
	if err != nil {
		return 0, err
	}
	defer stop()
	return reapUntil(world.Process.Pid)
}

// reapUntil collects orphans, such as a killed engine, until one process ends. It returns that one's status.
func reapUntil(last int) (int, error) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		case pid == last && status.Signaled():
			return 0, fmt.Errorf("ended by signal: %s", status.Signal())
		case pid == last:
			return status.ExitStatus(), nil
		}
	}
}
