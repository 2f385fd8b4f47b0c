package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/slipway/slipway/internal/lab/tool"
)

// Role is the name under which [Run] starts the running program again. That process must call [Enter].
const Role = "slipway-lab-host"

// Boot is one run of a host, from power on until it stops.
type Boot struct {
	// Dir keeps the host's console and the pid of its init, for whoever wants to look inside.
	Dir    string
	Cgroup Cgroup
	// Root is the device to boot, and Disk the one that the host sees as /dev/sda.
	Root, Disk string
	// Files are written to the root file system first, by their absolute paths.
	Files map[string]string
}

// Run boots a host and waits until it stops, or cuts its power when ctx ends.
// It calls connect, before the host's first instruction, with a process in the host's network namespace.
func Run(ctx context.Context, boot Boot, connect func(pid int) error) (reboot bool, err error) {
	// A cloud image grows to fill its disk. A host may lack the right to do so while it runs.
	if err := tool.Run(exec.Command("resize2fs", "-f", boot.Root)); err != nil {
		return false, err
	}
	if err := os.MkdirAll(filepath.Join(boot.Dir, "root"), 0o755); err != nil {
		return false, err
	}
	console, err := os.OpenFile(boot.console(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return false, err
	}
	defer console.Close()

	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Stdout, cmd.Stderr = []string{Role}, console, console
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	cmd.Cancel = func() error { return errors.Join(cmd.Process.Kill(), boot.Cgroup.Remove()) }
	defer func() { err = errors.Join(err, boot.Cgroup.Remove()) }()
	if err := boot.start(cmd, connect); err != nil {
		return false, err
	}
	defer os.Remove(boot.pidFile())
	return boot.wait(cmd)
}

func (b Boot) pidFile() string { return filepath.Join(b.Dir, "pid") }

func (b Boot) console() string { return filepath.Join(b.Dir, "console") }

// start holds the new process back, by keeping the Boot from it, until its cgroups and network are there.
func (b Boot) start(cmd *exec.Cmd, connect func(pid int) error) error {
	if err := b.Cgroup.Create(); err != nil {
		return err
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	err = errors.Join(b.Cgroup.add(pid), connect(pid), os.WriteFile(b.pidFile(), []byte(strconv.Itoa(pid)), 0o644))
	if err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return json.NewEncoder(stdin).Encode(b)
}

// wait reads how the host stopped. In a pid namespace, reboot(2) ends init with SIGHUP to restart and SIGINT to halt.
func (b Boot) wait(cmd *exec.Cmd) (reboot bool, err error) {
	err = cmd.Wait()
	if cmd.ProcessState == nil {
		return false, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return status.Signal() == syscall.SIGHUP, nil
	}
	said, _ := os.ReadFile(b.console()) // The exit status alone still says something.
	return false, fmt.Errorf("init ended with %s: %s", cmd.ProcessState, said)
}
