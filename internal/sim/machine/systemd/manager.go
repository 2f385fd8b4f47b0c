// Package systemd is a simulated machine's service manager, with systemctl and the journal.
package systemd

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

// Config ties a manager to its machine.
type Config struct {
	// Init is the process from which every service descends.
	Init shell.Process
	// Speed divides RestartSec and the spans of timers.
	Speed  float64
	Reboot func()
	// BeforeStart sees every start of a unit, and can fail it.
	BeforeStart func(unit string) error
}

// Manager runs the services of one boot.
type Manager struct {
	ctx    context.Context
	config Config

	mu sync.Mutex
	// loaded units do not follow their files until daemon-reload.
	loaded   map[string]unitFile
	services map[string]*service
	journals map[string]*journal
	changed  chan struct{}
}

// New returns a manager whose services die when ctx ends.
func New(ctx context.Context, config Config) *Manager {
	return &Manager{
		ctx: ctx, config: config, changed: make(chan struct{}),
		loaded: map[string]unitFile{}, services: map[string]*service{}, journals: map[string]*journal{},
	}
}

// Boot starts the enabled units, and does not wait for them.
func (m *Manager) Boot() {
	for _, link := range wants(m.config.Init.Files, "*") {
		name := path.Base(link)
		if _, err := m.start(name); err != nil {
			m.journal(name).logf("%v", err)
		}
	}
}

// Wait returns when all services have died, after the manager's context has ended.
func (m *Manager) Wait() {
	m.mu.Lock()
	services := slices.Collect(maps.Values(m.services))
	m.mu.Unlock()
	for _, s := range services {
		<-s.done
	}
}

// daemonReload reads the units of running services now, and the others when they are next needed.
func (m *Manager) daemonReload() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.loaded)
	m.announceChangeLocked()
	for name, s := range m.services {
		if !s.running() {
			continue
		}
		u, err := loadUnit(m.config.Init.Files, name)
		if err == nil {
			m.loaded[name] = u
		}
		// A unit that is masked, gone or broken has no settings, and so is not restarted.
		s.unit.Store(&u)
	}
}

func (m *Manager) unit(name string) (unitFile, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if u, ok := m.loaded[name]; ok {
		return u, nil
	}
	u, err := loadUnit(m.config.Init.Files, name)
	if err == nil {
		m.loaded[name] = u
	}
	return u, err
}

// start starts a unit and those that it pulls in, and returns the attempt to wait for.
func (m *Manager) start(name string) (*attempt, error) {
	u, err := m.unit(name)
	if err == nil && isTimer(name) {
		err = m.checkTriggered(name)
	}
	if err != nil {
		return nil, err
	}
	s, isNew := m.ensureService(name, u)
	if !isNew {
		return s.attempt.Load(), nil
	}
	first := s.attempt.Load()
	if isTimer(name) {
		go s.keepTime()
	} else {
		go s.supervise()
	}
	for _, other := range slices.Concat(u.words("Wants"), u.words("Requires")) {
		if !strings.HasSuffix(other, ".service") {
			continue
		}
		if _, err := m.start(other); err != nil && slices.Contains(u.words("Requires"), other) {
			m.stop(name)
			return nil, fmt.Errorf("a dependency of %s failed: %w", name, err)
		}
	}
	return first, nil
}

func (m *Manager) ensureService(name string, u unitFile) (s *service, isNew bool) {
	log := m.journal(name)
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.services[name]; s != nil && s.running() {
		return s, false
	}
	s = &service{manager: m, name: name, journal: log, started: time.Now(), done: make(chan struct{})}
	s.unit.Store(&u)
	s.ctx, s.kill = context.WithCancel(m.ctx)
	s.attempt.Store(newAttempt())
	m.services[name] = s
	m.announceChangeLocked()
	return s, true
}

// running returns a unit's service if it runs, or waits to run again.
func (m *Manager) running(name string) *service {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.services[name]; s != nil && s.running() {
		return s
	}
	return nil
}

func (m *Manager) stop(name string) {
	if s := m.running(name); s != nil {
		s.kill()
		<-s.done
	}
}

func (m *Manager) journal(name string) *journal {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.journals[name] == nil {
		m.journals[name] = &journal{}
	}
	return m.journals[name]
}

// journalLimit keeps a unit that crashes for ever from filling the memory.
const journalLimit = 200

type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = slices.AppendSeq(j.lines, strings.Lines(string(p)))
	j.lines = j.lines[max(0, len(j.lines)-journalLimit):]
	return len(p), nil
}

func (j *journal) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(j, "systemd: "+format+"\n", args...)
}

func (j *journal) tail(n int) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.lines[max(0, len(j.lines)-n):], "")
}
