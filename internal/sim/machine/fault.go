package machine

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// FaultKind is what goes wrong.
type FaultKind string

// The kinds of fault, each with the occasions that it counts.
const (
	// NeverBoots leaves a machine silent. It counts boots.
	NeverBoots FaultKind = "never-boots"
	// MissesRescue boots the disk although the rescue system was enabled. It counts such boots.
	MissesRescue FaultKind = "misses-rescue"
	// DropsSSH resets a machine's SSH connections as Program starts, and lets the job go on. It counts runs.
	DropsSSH FaultKind = "drops-ssh"
	// ProgramFails ends Program with status 1 before it does anything. It counts runs.
	ProgramFails FaultKind = "program-fails"
	// UnitFails ends Unit as it starts. It counts starts, automatic ones included.
	UnitFails FaultKind = "unit-fails"
	// WrongHostKey answers with a host key that nobody knows. It counts connections.
	WrongHostKey FaultKind = "wrong-host-key"
	// BadRelease ends a k3s server or agent of Version as it starts. It counts starts, automatic ones included.
	BadRelease FaultKind = "bad-release"
)

// FaultKinds lists every kind.
var FaultKinds = []FaultKind{NeverBoots, MissesRescue, DropsSSH, ProgramFails, UnitFails, WrongHostKey, BadRelease}

// Fault is something that goes wrong on some machines.
type Fault struct {
	Kind FaultKind
	// Server is a path.Match pattern for the machine's name. Empty means any.
	Server string
	// Program is how a command line begins, such as "curl" or "kubeadm join".
	Program string
	// Unit is a service, such as "k3s-agent".
	Unit string
	// Version is a release, such as "v1.36.3+k3s1".
	Version string
	// Skip lets that many occasions pass first.
	Skip int
	// Times is how often the fault strikes, over all machines. Zero means for ever.
	Times int
}

// ParseFault reads KIND[:KEY=VALUE,...], such as "program-fails:server=*-web-*,program=curl,times=2".
func ParseFault(text string) (Fault, error) {
	kind, settings, _ := strings.Cut(text, ":")
	fault := Fault{Kind: FaultKind(kind)}
	for _, setting := range strings.FieldsFunc(settings, func(r rune) bool { return r == ',' }) {
		if err := fault.set(setting); err != nil {
			return Fault{}, fmt.Errorf("fault %q: %w", text, err)
		}
	}
	return fault, fault.validate()
}

func (f *Fault) set(setting string) (err error) {
	switch key, value, _ := strings.Cut(setting, "="); key {
	case "server":
		f.Server = value
	case "program":
		f.Program = value
	case "unit":
		f.Unit = value
	case "version":
		f.Version = value
	case "skip":
		f.Skip, err = strconv.Atoi(value)
	case "times":
		f.Times, err = strconv.Atoi(value)
	default:
		err = fmt.Errorf("unknown key %q; use server, program, unit, version, skip or times", key)
	}
	return err
}

func (f Fault) validate() error {
	_, badPattern := path.Match(f.Server, "")
	switch {
	case !slices.Contains(FaultKinds, f.Kind):
		return fmt.Errorf("unknown machine fault %q; use one of %v", f.Kind, FaultKinds)
	case badPattern != nil:
		return fmt.Errorf("server pattern %q: %w", f.Server, badPattern)
	case (f.Program != "") != (f.Kind == DropsSSH || f.Kind == ProgramFails):
		return fmt.Errorf("the faults %s and %s need a program, and no other takes one", DropsSSH, ProgramFails)
	case (f.Unit != "") != (f.Kind == UnitFails):
		return fmt.Errorf("the fault %s needs a unit, and no other takes one", UnitFails)
	case (f.Version != "") != (f.Kind == BadRelease):
		return fmt.Errorf("the fault %s needs a version, and no other takes one", BadRelease)
	case f.Skip < 0 || f.Times < 0:
		return errors.New("a fault's skip and times cannot be negative")
	}
	return nil
}

// AddFault makes something go wrong from now on.
func (f *Fleet) AddFault(fault Fault) error {
	if err := fault.validate(); err != nil {
		return err
	}
	f.faults.mu.Lock()
	defer f.faults.mu.Unlock()
	f.faults.armed = append(f.faults.armed, &armedFault{Fault: fault})
	return nil
}

// RemoveFault takes back a fault that was added.
func (f *Fleet) RemoveFault(fault Fault) error {
	f.faults.mu.Lock()
	defer f.faults.mu.Unlock()
	i := slices.IndexFunc(f.faults.armed, func(armed *armedFault) bool { return armed.Fault == fault })
	if i < 0 {
		return fmt.Errorf("no such %s fault has been added", fault.Kind)
	}
	f.faults.armed = slices.Delete(f.faults.armed, i, i+1)
	return nil
}

// ClearFaults removes every fault.
func (f *Fleet) ClearFaults() {
	f.faults.mu.Lock()
	defer f.faults.mu.Unlock()
	f.faults.armed = nil
}

type armedFault struct {
	Fault
	occasions int
}

type faults struct {
	mu    sync.Mutex
	armed []*armedFault
}

// strikes counts an occasion. Its subject is a command line, a unit, a release, or nothing.
func (fs *faults) strikes(kind FaultKind, server, subject string) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.armed {
		named, _ := path.Match(cmp.Or(f.Server, "*"), server)
		wanted := f.Program + f.Version + strings.TrimSuffix(f.Unit, ".service")
		if f.Kind != kind || !named || !strings.HasPrefix(subject+" ", wanted+" ") {
			continue
		}
		f.occasions++
		if f.occasions > f.Skip && (f.Times == 0 || f.occasions <= f.Skip+f.Times) {
			return true
		}
	}
	return false
}
