package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/mirror"
)

func (m Machine) sleep(ctx context.Context, _ *shell.Process, opts shell.Options) error {
	seconds, err := strconv.ParseFloat(opts.Operands[0], 64)
	if err != nil || len(opts.Operands) > 1 {
		return shell.NotModelled("anything but one number of seconds")
	}
	return shell.Sleep(ctx, latency.Scale(time.Duration(seconds*float64(time.Second)), m.Speed))
}

func sudo(ctx context.Context, p *shell.Process, opts shell.Options) error {
	child := *p
	child.Files.User = vfs.Root
	if user := p.Files.User; user != vfs.Root && !child.Files.Exists("/etc/sudoers.d/"+user) {
		return errors.New("a password is required")
	}
	child.Env = []string{"PATH=" + shell.DefaultPath, "HOME=/root", "USER=root"}
	return child.Run(ctx, opts.Operands...)
}

// locks are a kernel's file locks: a channel with room for one, by path.
type locks struct{ byPath sync.Map }

func (l *locks) flock(ctx context.Context, p *shell.Process, opts shell.Options) error {
	file, err := p.Files.Open(ctx, opts.Operands[0], os.O_RDONLY|os.O_CREATE)
	if err != nil {
		return fmt.Errorf("cannot open lock file: %w", err)
	}
	defer func() { _ = file.Close() }()
	entry, _ := l.byPath.LoadOrStore(opts.Operands[0], make(chan struct{}, 1))
	lock := entry.(chan struct{})
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
		return p.Run(ctx, opts.Operands[1:]...)
	case <-ctx.Done():
		return ctx.Err()
	}
}

const (
	aptLists  = "/var/lib/apt/lists"
	aptFailed = 100
)

// packages are those that apt-get can install, each with its program.
var packages = map[string]string{
	"iptables": "/usr/sbin/iptables", "qemu-utils": "/usr/bin/qemu-img", "unattended-upgrades": "/usr/bin/unattended-upgrade",
}

func (m Machine) aptGet(ctx context.Context, p *shell.Process, opts shell.Options) error {
	if err := p.NeedRoot(); err != nil {
		return err
	}
	switch verb := opts.Operands[0]; {
	case verb == "update":
		return p.Files.MkdirAll(aptLists, 0o755)
	case verb != "install":
		return shell.NotModelled("apt-get " + verb)
	case !opts.Has("y"):
		return errors.New("abort: nobody answers the question whether to continue")
	}
	if err := shell.Sleep(ctx, m.Waits.PackageInstall); err != nil {
		return err
	}
	for _, name := range opts.Operands[1:] {
		if packages[name] == "" || !p.Files.Exists(aptLists) {
			return shell.Failf(aptFailed, "E: Unable to locate package %s", name)
		}
		binary := mirror.Binary{Program: path.Base(packages[name]), Version: p.Version, Arch: p.Kernel.Arch}
		if err := p.Files.Install(packages[name], binary.Bytes(), 0o755); err != nil {
			return err
		}
	}
	return nil
}

const (
	// updateDelay is short enough to strike while a cluster is being made.
	updateDelay  = 15 * time.Second
	updateMarker = "/var/lib/zincati/updated"
)

// zincati finds one update, and reboots into it, unless its configuration turns updates off.
func (m Machine) zincati(ctx context.Context, p *shell.Process) error {
	var config struct{ Updates struct{ Enabled bool } }
	config.Updates.Enabled = true
	for _, file := range p.Files.Glob("/etc/zincati/config.d", "*.toml") {
		text, err := p.Files.ReadFile(file)
		if err := errors.Join(err, toml.Unmarshal(text, &config)); err != nil {
			return err
		}
	}
	if !config.Updates.Enabled || p.Files.Exists(updateMarker) {
		return nil
	}
	if err := shell.Sleep(ctx, latency.Scale(updateDelay, m.Speed)); err != nil {
		return err
	}
	defer m.Reboot()
	return p.Files.Install(updateMarker, nil, 0o644)
}

func stty(_ context.Context, p *shell.Process, opts shell.Options) error {
	switch {
	case len(opts.Operands) != 1 || opts.Operands[0] != "size":
		return shell.NotModelled("anything but stty size")
	case p.Terminal == nil:
		return shell.Failf(1, "'standard input': Inappropriate ioctl for device")
	}
	rows, columns := p.Terminal.Size()
	return p.Printf("%d %d\n", rows, columns)
}
