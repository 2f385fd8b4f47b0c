package systemd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/machine/shell"
)

const (
	// afterTimerStart elapses once. afterServiceStart never does before the service has run in this boot.
	afterTimerStart   = "OnActiveSec"
	afterServiceStart = "OnUnitActiveSec"
)

func isTimer(name string) bool { return strings.HasSuffix(name, ".timer") }

func triggeredBy(timer string) string { return strings.TrimSuffix(timer, ".timer") + ".service" }

func (u unitFile) validateTimer() error {
	spans := slices.Concat(u[afterTimerStart], u[afterServiceStart])
	switch {
	case len(spans) == 0:
		return errors.New("the timer lacks a value setting")
	case len(u[afterTimerStart]) > 1 || len(u[afterServiceStart]) > 1:
		return shell.NotModelled("a timer with several spans of one kind")
	}
	for _, text := range slices.Concat(spans, u["AccuracySec"]) {
		if _, err := parseSpan(text); err != nil {
			return err
		}
	}
	return nil
}

// keepTime runs a timer until it is stopped. It never starts a service that is still running.
func (s *service) keepTime() {
	defer close(s.done)
	m, name := s.manager, triggeredBy(s.name)
	s.attempt.Load().settle(true)
	var triggered time.Time
	for s.ctx.Err() == nil {
		changed := m.nextChange()
		var elapsed <-chan time.Time
		var ended <-chan struct{}
		if running := m.running(name); running != nil {
			ended = running.done
		} else if next := s.nextElapse(triggered, m.lastStart(name)); !next.IsZero() {
			elapsed = time.After(time.Until(next))
		}
		select {
		case <-s.ctx.Done():
		case <-changed:
		case <-ended:
		case <-elapsed:
			triggered = time.Now()
			if _, err := m.start(name); err != nil {
				s.journal.logf("%s: failed to queue unit startup job: %v", s.name, err)
				s.kill()
			}
		}
	}
}

// nextElapse is zero if the timer will not elapse again.
func (s *service) nextElapse(triggered, serviceStarted time.Time) (next time.Time) {
	for key, base := range map[string]time.Time{afterTimerStart: s.started, afterServiceStart: serviceStarted} {
		span, err := parseSpan(s.settings().last(key))
		if err != nil || base.IsZero() {
			continue
		}
		at := base.Add(latency.Scale(span, s.manager.config.Speed))
		if at.After(triggered) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}

// checkTriggered refuses a timer whose service cannot be loaded.
func (m *Manager) checkTriggered(timer string) error {
	if _, err := m.unit(triggeredBy(timer)); err != nil {
		return fmt.Errorf("refusing to start %s, the unit to trigger is not loaded: %w", timer, err)
	}
	return nil
}

// lastStart is zero for a unit that has not run in this boot.
func (m *Manager) lastStart(name string) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.services[name]; s != nil {
		return s.started
	}
	return time.Time{}
}

// nextChange is closed when a unit starts or the units are reloaded.
func (m *Manager) nextChange() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}

func (m *Manager) announceChangeLocked() {
	close(m.changed)
	m.changed = make(chan struct{})
}
