package systemd

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

// Exit statuses of systemctl.
const (
	statusInactive = 3
	statusNoUnit   = 5
)

// Programs are systemctl and journalctl.
func (m *Manager) Programs() map[string]shell.Program {
	return map[string]shell.Program{
		"systemctl":  shell.Command("no-block now q,quiet", 1, m.systemctl),
		"journalctl": shell.Command("u,unit= n,lines= o,output= no-pager q,quiet", 0, m.journalctl),
	}
}

func serviceName(name string) string {
	if strings.Contains(name, ".") {
		return name
	}
	return name + ".service"
}

func (m *Manager) systemctl(ctx context.Context, p *shell.Process, opts shell.Options) error {
	verb, units := opts.Operands[0], opts.Operands[1:]
	if !strings.HasPrefix(verb, "is-") {
		if err := p.NeedRoot(); err != nil {
			return err
		}
	}
	switch {
	case verb == "daemon-reload" && len(units) == 0:
		m.daemonReload()
	case verb == "reboot" && len(units) == 0:
		m.config.Reboot()
	case len(units) == 0:
		return shell.NotModelled("systemctl " + verb + " without a unit")
	}
	for _, name := range units {
		if err := (request{m, p, opts, serviceName(name)}).do(ctx, verb); err != nil {
			return err
		}
	}
	return nil
}

// request is a systemctl command for one unit.
type request struct {
	manager *Manager
	process *shell.Process
	opts    shell.Options
	name    string
}

func (r request) do(ctx context.Context, verb string) error {
	switch verb {
	case "enable":
		return r.enable(ctx)
	case "disable":
		return r.disable()
	case "mask":
		return r.mask()
	case "unmask":
		return r.unmask()
	case "is-enabled":
		return r.isEnabled()
	case "start":
		return r.start(ctx)
	case "stop":
		return r.stop()
	case "restart":
		return r.restart(ctx)
	case "try-reload-or-restart":
		return r.tryReloadOrRestart(ctx)
	case "is-active":
		return r.isActive()
	}
	return shell.NotModelled("systemctl " + verb)
}

func (r request) start(ctx context.Context) error {
	attempt, err := r.manager.start(r.name)
	if err != nil || r.opts.Has("no-block") {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-attempt.settled:
	}
	if !attempt.up.Load() {
		return fmt.Errorf("job for %s failed because the control process exited with error code", r.name)
	}
	return nil
}

func (r request) stop() error {
	if _, err := findUnit(r.process.Files, r.name); shell.Status(err) == statusNoUnit && r.manager.running(r.name) == nil {
		return err
	}
	r.manager.stop(r.name)
	return nil
}

func (r request) restart(ctx context.Context) error {
	if _, err := r.manager.unit(r.name); err != nil {
		return err
	}
	r.manager.stop(r.name)
	return r.start(ctx)
}

func (r request) tryReloadOrRestart(ctx context.Context) error {
	_, err := r.manager.unit(r.name)
	s := r.manager.running(r.name)
	switch {
	case err != nil || s == nil:
		return err
	case len(s.settings()["ExecReload"]) == 0:
		return r.restart(ctx)
	case s.exec(ctx, "ExecReload") != nil:
		return fmt.Errorf("job for %s failed: %s", r.name, strings.TrimSpace(s.journal.tail(1)))
	}
	return nil
}

func (r request) isActive() error {
	state, status := "inactive", statusInactive
	if s := r.manager.running(r.name); s != nil && s.attempt.Load().up.Load() {
		state, status = "active", 0
	} else if s != nil {
		state = "activating"
	}
	return r.answer(state, status)
}

func (r request) answer(state string, status int) error {
	if r.opts.Has("q") {
		return shell.Exit(status)
	}
	return cmp.Or(r.process.Printf("%s\n", state), shell.Exit(status))
}

func (m *Manager) journalctl(_ context.Context, p *shell.Process, opts shell.Options) error {
	lines, err := strconv.Atoi(cmp.Or(opts.Value("n"), strconv.Itoa(journalLimit)))
	switch {
	case err != nil || lines < 0:
		return fmt.Errorf("failed to parse lines %q", opts.Value("n"))
	case !opts.Has("u") || len(opts.Operands) > 0:
		return shell.NotModelled("reading the journal other than by unit")
	}
	var text string
	for _, name := range opts.Values("u") {
		text += m.journal(serviceName(name)).tail(lines)
	}
	return p.Printf("%s", cmp.Or(text, "-- No entries --\n"))
}
