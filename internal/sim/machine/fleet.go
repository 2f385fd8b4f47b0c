// Package machine simulates servers: they boot what is on their disk, answer SSH, run real shell scripts on
// files in memory, and start k3s or kubeadm. What the real thing would refuse, or what is not modelled, fails.
package machine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/machine/distro"
	"github.com/slipway/slipway/internal/sim/mirror"
	"github.com/slipway/slipway/internal/sim/vnet"
)

// Config is the world that machines live in. Every field is required.
type Config struct {
	// Waits are already divided by Speed.
	Waits latency.Profile
	// Speed divides the waits that scripts and programs choose: sleep, RestartSec, retries.
	Speed    float64
	Network  *vnet.Network
	Mirror   *mirror.Mirror
	Clusters *kubernetes.Clusters
	// S3Endpoint is the one address besides the mirror's that curl reaches.
	S3Endpoint string
	// NextBoot is the cloud's, asked once for every boot.
	NextBoot func(id int64) hetzner.Boot
}

// Command is one start of a program on a machine.
type Command struct {
	Server string
	Args   []string
}

// String is the command line, as ps would show it.
func (c Command) String() string { return strings.Join(c.Args, " ") }

// Hook sees a program before it starts, and holds it back until it returns. Its context ends if the program is killed.
type Hook func(ctx context.Context, command Command)

// Fleet is all the machines of one world. It is the machines' part of [hetzner.Hardware].
type Fleet struct {
	config  Config
	distros *distro.World
	faults  faults

	mu       sync.Mutex
	machines map[int64]*Machine
	commands []Command
	hook     Hook
}

// NewFleet returns a fleet with no machines.
func NewFleet(config Config) *Fleet {
	return &Fleet{
		config:   config,
		distros:  &distro.World{Clusters: config.Clusters, Waits: config.Waits, Speed: config.Speed},
		machines: map[int64]*Machine{},
	}
}

// CreateMachine makes a machine that is off, with its stock image on its disk.
func (f *Fleet) CreateMachine(_ context.Context, server hetzner.Machine) error {
	m, err := newMachine(f, server)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.machines[server.ID] = m
	return nil
}

// PowerOn starts a boot and does not wait for it.
func (f *Fleet) PowerOn(_ context.Context, id int64) error { return f.with(id, (*Machine).powerOn) }

// PowerOff kills all that runs on a machine, and keeps its disk.
func (f *Fleet) PowerOff(_ context.Context, id int64) error { return f.with(id, (*Machine).powerOff) }

// SetPrivateNetwork implements [hetzner.Rewirer].
func (f *Fleet) SetPrivateNetwork(_ context.Context, id int64, private *hetzner.Attachment) error {
	return f.with(id, func(m *Machine) { m.wire(private) })
}

// DestroyMachine removes a machine, on or off.
func (f *Fleet) DestroyMachine(_ context.Context, id int64) error {
	return f.with(id, func(m *Machine) {
		m.powerOff()
		m.host.Remove()
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.machines, id)
	})
}

func (f *Fleet) with(id int64, do func(*Machine)) error {
	f.mu.Lock()
	m := f.machines[id]
	f.mu.Unlock()
	if m == nil {
		return fmt.Errorf("there is no machine %d", id)
	}
	do(m)
	return nil
}

// Close powers every machine off.
func (f *Fleet) Close() {
	for _, m := range f.Machines() {
		m.powerOff()
	}
}

// Machines returns the machines that exist, in the order of their names.
func (f *Fleet) Machines() []*Machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.machines), func(a, b *Machine) int { return strings.Compare(a.Name(), b.Name()) })
}

// Machine returns the machine of that name, or nil.
func (f *Fleet) Machine(name string) *Machine {
	for _, m := range f.Machines() {
		if m.Name() == name {
			return m
		}
	}
	return nil
}

// OnCommand sets the hook for all machines. Nil removes it.
func (f *Fleet) OnCommand(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// Commands returns every command line run so far, on destroyed machines too. Shell builtins have none.
func (f *Fleet) Commands() []Command {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.commands)
}

func (f *Fleet) observe(ctx context.Context, command Command) {
	f.mu.Lock()
	f.commands = append(f.commands, command)
	hook := f.hook
	f.mu.Unlock()
	if hook != nil {
		hook(ctx, command)
	}
}
