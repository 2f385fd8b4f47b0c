package machine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/machine/programs"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/mirror"
	"github.com/slipway/slipway/internal/sim/vnet"
)

var (
	architectures = map[string]catalog.Arch{"x86": catalog.AMD64, "arm": catalog.ARM64}
	// privateInterfaces all occur at Hetzner, so nothing may rely on one of them.
	privateInterfaces = []string{"enp7s0", "ens10", "eth1"}

	errNotBooted = errors.New("the machine has not booted")
)

// Machine is one server.
type Machine struct {
	fleet  *Fleet
	server hetzner.Machine
	arch   catalog.Arch
	host   *vnet.Host
	disk   *disk

	// power is held while the power is switched.
	power    sync.Mutex
	cutPower func() // nil while off

	mu         sync.Mutex
	interfaces []programs.Interface
	booted     *installation // the latest, even if it no longer runs
	bootErr    error
}

func newMachine(fleet *Fleet, server hetzner.Machine) (*Machine, error) {
	arch, ok := architectures[server.Architecture]
	if !ok {
		return nil, fmt.Errorf("unknown architecture %q", server.Architecture)
	}
	stock := mirror.Disk{Name: server.Image, Family: mirror.CloudInit, Arch: arch}
	m := &Machine{
		fleet: fleet, server: server, arch: arch,
		host: fleet.config.Network.NewHost(vnet.Addresses{}),
		disk: &disk{raw: stock.Bytes(), writeTime: fleet.config.Waits.ImageWrite},
	}
	m.wire(server.Private)
	return m, nil
}

// wire gives the machine its public interface, and a private one unless that is nil.
func (m *Machine) wire(private *hetzner.Attachment) {
	addresses := vnet.Addresses{Public: m.server.PublicIPv4}
	var interfaces []programs.Interface
	if addresses.Public.IsValid() {
		interfaces = append(interfaces, programs.Interface{Name: "eth0", Address: addresses.Public})
	}
	if private != nil {
		addresses.Private, addresses.NetworkID = private.IP, private.NetworkID
		name := privateInterfaces[m.server.ID%int64(len(privateInterfaces))]
		interfaces = append(interfaces, programs.Interface{Name: name, Address: private.IP})
	}
	m.host.SetAddresses(addresses)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interfaces = interfaces
}

func (m *Machine) currentInterfaces() []programs.Interface {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.interfaces
}

// Name is the server's name.
func (m *Machine) Name() string { return m.server.Name }

// Image names the system that booted last: a stock image, "fedora-coreos", [mirror.OwnImage] or "rescue".
func (m *Machine) Image() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.booted == nil {
		return ""
	}
	return m.booted.image.Name
}

// BootError is why the latest boot failed, as the console would show it, or nil.
func (m *Machine) BootError() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bootErr
}

// ReadFile reads a file of the system that booted last.
func (m *Machine) ReadFile(name string) ([]byte, error) {
	files, err := m.files()
	if err != nil {
		return nil, err
	}
	return files.ReadFile(name)
}

// Stat describes a file of the system that booted last.
func (m *Machine) Stat(name string) (fs.FileInfo, error) {
	files, err := m.files()
	if err != nil {
		return nil, err
	}
	return files.Stat(name)
}

// WriteFile puts a file that only root can read on the system that booted last, and makes its directories.
func (m *Machine) WriteFile(name string, content []byte) error {
	files, err := m.files()
	if err != nil {
		return err
	}
	return files.Install(name, content, 0o600)
}

// AgeCertificates makes the machine's leaf certificates expire after so long. Only the files change.
func (m *Machine) AgeCertificates(left time.Duration) error {
	system, err := m.system()
	if err != nil {
		return err
	}
	return m.fleet.distros.AgeCertificates(&system.node, system.files, left)
}

func (m *Machine) files() (vfs.View, error) {
	system, err := m.system()
	if err != nil {
		return vfs.View{}, err
	}
	return system.files, nil
}

func (m *Machine) system() (*installation, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.booted == nil {
		return nil, errNotBooted
	}
	return m.booted, nil
}

func (m *Machine) powerOn() {
	m.power.Lock()
	defer m.power.Unlock()
	if m.cutPower != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	first := m.fleet.config.NextBoot(m.server.ID)
	running.Go(func() { m.run(ctx, first) })
	m.cutPower = func() {
		cancel()
		running.Wait()
	}
}

func (m *Machine) powerOff() {
	m.power.Lock()
	defer m.power.Unlock()
	if m.cutPower != nil {
		m.cutPower()
		m.cutPower = nil
	}
}

// run boots again after each reboot, until a boot fails or the power is cut.
func (m *Machine) run(ctx context.Context, boot hetzner.Boot) {
	for {
		err := m.boot(ctx, boot)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.bootErr = err
			return
		}
		boot = m.fleet.config.NextBoot(m.server.ID)
	}
}

func (m *Machine) suffers(kind FaultKind, subject string) bool {
	return m.fleet.faults.strikes(kind, m.Name(), subject)
}
