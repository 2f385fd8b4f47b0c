package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/machine"
)

// FaultSyntax lists what [World.Inject] accepts, one kind to a line.
const FaultSyntax = hetzner.FaultSyntax + `
never-boots:[server=GLOB][,skip=N][,times=N]
misses-rescue:[server=GLOB][,skip=N][,times=N]
wrong-host-key:[server=GLOB][,skip=N][,times=N]
drops-ssh:program=COMMAND[,server=GLOB][,skip=N][,times=N]
program-fails:program=COMMAND[,server=GLOB][,skip=N][,times=N]
unit-fails:unit=SERVICE[,server=GLOB][,skip=N][,times=N]
bad-release:version=RELEASE[,server=GLOB][,skip=N][,times=N]
never-rolls-out:workload=NAME
missing-download:file=GLOB
corrupt-download:file=GLOB`

// Inject adds a fault written as KIND:KEY=VALUE,..., such as
// "never-boots:server=*-web-*,times=1". See [FaultSyntax].
func (w *World) Inject(fault string) error {
	kind, settings, _ := strings.Cut(fault, ":")
	switch kind {
	case "never-rolls-out":
		return withSetting(kind, settings, "workload", func(name string) error {
			w.Clusters.Stall(name)
			return nil
		})
	case "missing-download":
		return withSetting(kind, settings, "file", w.Mirror.Remove)
	case "corrupt-download":
		return withSetting(kind, settings, "file", w.Mirror.Corrupt)
	}
	if slices.Contains(machine.FaultKinds, machine.FaultKind(kind)) {
		parsed, err := machine.ParseFault(fault)
		if err != nil {
			return err
		}
		return w.Machines.AddFault(parsed)
	}
	parsed, err := hetzner.ParseFault(fault)
	if errors.Is(err, hetzner.ErrUnknownFault) {
		return fmt.Errorf("%w; use one of:\n%s", err, FaultSyntax)
	} else if err != nil {
		return err
	}
	_, err = w.API.Inject(parsed)
	return err
}

// Lift takes back a fault of the machines, written as it was for [World.Inject].
func (w *World) Lift(fault string) error {
	parsed, err := machine.ParseFault(fault)
	if err != nil {
		return err
	}
	return w.Machines.RemoveFault(parsed)
}

// withSetting passes on the value of a fault's only setting.
func withSetting(kind, settings, key string, inject func(value string) error) error {
	value, ok := strings.CutPrefix(settings, key+"=")
	if !ok || value == "" || strings.Contains(value, ",") {
		return fmt.Errorf("the fault %s takes one setting: %s:%s=VALUE", kind, kind, key)
	}
	return inject(value)
}
