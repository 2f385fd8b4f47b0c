package systemd

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/machine/shell"
)

// service is a started unit, through all its automatic restarts.
type service struct {
	manager *Manager
	name    string
	unit    atomic.Pointer[unitFile]
	journal *journal
	started time.Time
	ctx     context.Context
	kill    context.CancelFunc
	done    chan struct{}
	attempt atomic.Pointer[attempt]
}

// attempt is one run of a service. It is settled when the service is up, or has ended before that.
type attempt struct {
	once    sync.Once
	settled chan struct{}
	up      atomic.Bool
}

func newAttempt() *attempt { return &attempt{settled: make(chan struct{})} }

func (a *attempt) settle(up bool) {
	a.once.Do(func() {
		a.up.Store(up)
		close(a.settled)
	})
}

type attemptKey struct{}

// Ready is sd_notify's READY=1: a program tells its unit, if it has one, that it is up.
func Ready(ctx context.Context) {
	if a, ok := ctx.Value(attemptKey{}).(*attempt); ok {
		a.settle(true)
	}
}

// settings are the unit's as of the latest daemon-reload.
func (s *service) settings() unitFile { return *s.unit.Load() }

func (s *service) running() bool {
	select {
	case <-s.done:
		return false
	default:
		return true
	}
}

func (s *service) supervise() {
	succeeded := s.runUntilDone()
	s.kill()
	close(s.done)
	s.attempt.Load().settle(succeeded && s.settings().isOneshot())
}

func (s *service) runUntilDone() (succeeded bool) {
	for {
		current := s.attempt.Load()
		err := s.runOnce(current)
		if s.ctx.Err() != nil {
			return false
		}
		s.logExit(err)
		if policy := s.settings().last("Restart"); policy != "always" && (policy != "on-failure" || err == nil) {
			return err == nil
		}
		s.attempt.Store(newAttempt())
		current.settle(false)
		delay, _ := s.settings().restartDelay() // checked when the unit was loaded
		if shell.Sleep(s.ctx, latency.Scale(delay, s.manager.config.Speed)) != nil || s.settings() == nil {
			return false
		}
	}
}

func (s *service) logExit(err error) {
	if err != nil && err.Error() != "" {
		s.journal.logf("%s: %v", s.name, err)
	}
	s.journal.logf("%s: main process exited, status=%d", s.name, shell.Status(err))
}

func (s *service) runOnce(current *attempt) error {
	if err := s.manager.config.BeforeStart(s.name); err != nil {
		return err
	}
	if err := s.exec(s.ctx, "ExecStartPre"); err != nil {
		return err
	}
	if s.settings().last("Type") != "notify" && !s.settings().isOneshot() {
		current.settle(true)
	}
	return s.exec(context.WithValue(s.ctx, attemptKey{}, current), "ExecStart")
}

// exec runs the commands of one key. A leading - lets a command fail.
func (s *service) exec(ctx context.Context, key string) error {
	p := s.manager.config.Init
	p.Stdin, p.Stdout, p.Stderr = strings.NewReader(""), s.journal, s.journal
	if err := s.setEnvironment(&p); err != nil {
		return err
	}
	for _, line := range s.settings()[key] {
		line, mayFail := strings.CutPrefix(line, "-")
		args := expandWords(splitWords(line), p.Getenv)
		if len(args) == 0 {
			return fmt.Errorf("%s= names no program", key)
		}
		if err := p.Run(ctx, args...); err != nil && !mayFail {
			return err
		}
	}
	return nil
}

func (s *service) setEnvironment(p *shell.Process) error {
	p.Env = slices.Concat(p.Env, splitWords(strings.Join(s.settings()["Environment"], " ")))
	for _, file := range s.settings()["EnvironmentFile"] {
		file, optional := strings.CutPrefix(file, "-")
		text, err := p.Files.ReadFile(file)
		if err != nil && !optional {
			return fmt.Errorf("failed to load environment files: %w", err)
		}
		for line := range strings.Lines(string(text)) {
			p.Env = append(p.Env, strings.Join(splitWords(line), " "))
		}
	}
	return nil
}

var (
	wordPattern   = regexp.MustCompile(`(?:[^\s"']|"[^"]*"|'[^']*')+`)
	quotedPattern = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// splitWords splits at spaces outside quotes, and drops the quotes.
func splitWords(line string) []string {
	words := wordPattern.FindAllString(line, -1)
	for i, word := range words {
		words[i] = quotedPattern.ReplaceAllString(word, "$1$2")
	}
	return words
}

// expandWords follows systemd.service(5): $NAME alone is split into words, and ${NAME} never is.
func expandWords(words []string, getenv func(string) string) (args []string) {
	for _, word := range words {
		switch {
		case strings.Contains(word, "${"):
			args = append(args, os.Expand(word, getenv))
		case strings.HasPrefix(word, "$"):
			args = append(args, splitWords(getenv(word[1:]))...)
		default:
			args = append(args, word)
		}
	}
	return args
}
