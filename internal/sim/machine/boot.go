package machine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"strings"
	"syscall"
	"time"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/machine/distro"
	"github.com/slipway/slipway/internal/sim/machine/programs"
	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/sshd"
	"github.com/slipway/slipway/internal/sim/machine/systemd"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

// shutdownGrace is the longest that a reboot waits for SSH sessions, such as the one that asked for it, to end.
const shutdownGrace = 250 * time.Millisecond

var errInjected = errors.New("failed, by a fault given to the simulator")

// boot starts a system and runs it until it reboots or ctx ends.
func (m *Machine) boot(ctx context.Context, boot hetzner.Boot) error {
	if m.suffers(NeverBoots, "") {
		return errInjected
	}
	system, err := m.load(ctx, boot)
	if err != nil {
		return err
	}
	if err := m.mount(system); err != nil {
		return err
	}
	m.mu.Lock()
	m.booted, m.bootErr = system, nil
	m.mu.Unlock()
	return m.runSystem(ctx, system)
}

func (m *Machine) load(ctx context.Context, boot hetzner.Boot) (*installation, error) {
	waits := m.fleet.config.Waits
	if boot.Rescue && !m.suffers(MissesRescue, "") {
		if err := shell.Sleep(ctx, waits.RescueBootToSSH); err != nil {
			return nil, err
		}
		return m.rescueSystem(boot.SSHKeys)
	}
	if err := shell.Sleep(ctx, waits.BootToSSH); err != nil {
		return nil, err
	}
	return m.disk.system(m.firstBoot)
}

// mount sets up what does not outlive a boot.
func (m *Machine) mount(system *installation) error {
	files, err := system.files, system.emptyVolatileDirs()
	var device vfs.Device = func(context.Context, bool) (io.ReadWriteCloser, error) { return nil, syscall.EBUSY }
	if system.image.Name == rescueName {
		device, err = m.disk.open, errors.Join(err, m.disk.addPartitionDevices(files))
	}
	if system.cloudInit != nil {
		err = errors.Join(err, system.cloudInit.EveryBoot(files))
	}
	return errors.Join(err,
		files.Mknod("/dev/null", fs.ModeDevice|fs.ModeCharDevice, vfs.Null), files.Chmod("/dev/null", 0o666),
		files.Mknod(programs.DiskDevice, fs.ModeDevice|0o600, device),
		programs.StartKernel(files),
	)
}

func (m *Machine) runSystem(power context.Context, system *installation) error {
	config := m.fleet.config
	ctx, kill := context.WithCancel(power)
	defer kill()
	up, reboot := context.WithCancel(ctx)
	defer reboot()

	kernel := &shell.Kernel{Arch: m.arch, BeforeExec: m.beforeExec}
	pid1 := shell.Process{Kernel: kernel, Files: system.files, Env: []string{"PATH=" + shell.DefaultPath}}
	units := systemd.New(ctx, systemd.Config{Init: pid1, Speed: config.Speed, Reboot: reboot, BeforeStart: m.beforeUnit})
	m.host.Up()
	logins, err := sshd.Bind(ctx, sshd.Config{
		Init: pid1, Host: m.host, RoundTrip: config.Waits.NodeRoundTrip, Shutdown: up.Done(),
		WrongHostKey: func() bool { return m.suffers(WrongHostKey, "") },
	})
	if err != nil {
		return err
	}
	kernel.Programs = m.programs(system, reboot)
	maps.Copy(kernel.Programs, units.Programs())
	maps.Copy(kernel.Programs, logins.Programs())

	units.Boot()
	<-up.Done()
	logins.Drain(ctx, shutdownGrace)
	m.host.Down()
	kill()
	units.Wait()
	return nil
}

func (m *Machine) programs(system *installation, reboot func()) map[string]shell.Program {
	config := m.fleet.config
	machine := programs.Machine{
		Waits: config.Waits, Speed: config.Speed, Mirror: config.Mirror, S3Endpoint: config.S3Endpoint,
		Interfaces: m.currentInterfaces, DiscardDisk: m.disk.Discard, Reboot: reboot,
	}
	if system.image.Name == rescueName {
		machine.Partition = m.disk.partition
	}
	all := programs.All(machine)
	node := &distro.Machine{World: m.fleet.distros, State: &system.node, Host: m.host, Interfaces: m.currentInterfaces()}
	maps.Copy(all, node.Programs())
	if system.cloudInit != nil {
		all["cloud-init"] = system.cloudInit.Program()
	}
	return all
}

func (m *Machine) beforeExec(ctx context.Context, p *shell.Process) error {
	m.fleet.observe(ctx, Command{Server: m.Name(), Args: p.Args})
	line := strings.Join(append([]string{p.Name()}, p.Args[1:]...), " ")
	if m.suffers(DropsSSH, line) {
		m.host.Cut(sshd.Port)
	}
	if m.suffers(ProgramFails, line) || distro.IsK3sDaemon(p) && m.suffers(BadRelease, p.Version) {
		return errInjected
	}
	return ctx.Err()
}

func (m *Machine) beforeUnit(unit string) error {
	if m.suffers(UnitFails, strings.TrimSuffix(unit, ".service")) {
		return errInjected
	}
	return nil
}
