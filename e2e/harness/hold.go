package harness

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/machine"
)

// A Moment is a point in an operation at which the world can stand still.
// It arranges for pause to be called whenever that point comes.
type Moment func(w *World, pause func(context.Context))

// Request is the moment before a request to Hetzner takes effect. The route is written like "POST /servers/*/actions/poweron".
func Request(route string) Moment {
	return func(w *World, pause func(context.Context)) { w.API.Before(onRoute(route, pause)) }
}

// Reply is the moment when a request has taken effect and slipway does not know yet.
func Reply(route string) Moment {
	return func(w *World, pause func(context.Context)) { w.API.After(onRoute(route, pause)) }
}

// Command is the moment before a command line that begins like this runs on a server whose name matches a glob.
func Command(server, line string) Moment {
	return func(w *World, pause func(context.Context)) {
		w.OnCommand(func(ctx context.Context, command machine.Command) {
			if matches(server, command.Server) && strings.HasPrefix(command.String()+" ", line+" ") {
				pause(ctx)
			}
		})
	}
}

func onRoute(route string, pause func(context.Context)) hetzner.Hook {
	return func(ctx context.Context, request hetzner.Request) {
		if takes(request, route) {
			pause(ctx)
		}
	}
}

func takes(request hetzner.Request, route string) bool {
	return matches(route, request.Method+" "+request.Path)
}

func matches(glob, text string) bool {
	matched, err := path.Match(glob, text)
	if err != nil {
		panic(err)
	}
	return matched
}

// A Gate holds everything that comes to a moment, until it is opened.
type Gate struct {
	w               *World
	reached, opened chan struct{}
	// Open lets what is held go on, and holds nothing more.
	Open func()

	mu         sync.Mutex
	held, peak int
}

// Hold puts a gate at a moment. Whatever is held there also goes on if its client or its machine dies.
func (w *World) Hold(moment Moment) *Gate {
	g := &Gate{w: w, reached: make(chan struct{}), opened: make(chan struct{})}
	g.Open = sync.OnceFunc(func() { close(g.opened) })
	w.t.Cleanup(g.Open)
	reach := sync.OnceFunc(func() { close(g.reached) })
	moment(w, func(ctx context.Context) {
		g.count(+1)
		defer g.count(-1)
		reach()
		select {
		case <-g.opened:
		case <-ctx.Done():
		}
	})
	return g
}

func (g *Gate) count(change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held += change
	g.peak = max(g.peak, g.held)
}

// Peak is the most that the gate has held at once.
func (g *Gate) Peak() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.peak
}

// Await returns when something is held at the gate.
func (g *Gate) Await() {
	g.w.t.Helper()
	select {
	case <-g.reached:
	case <-time.After(patience):
		g.w.t.Fatal("nothing came to the gate")
	}
}

// BeginUntil starts slipway and returns when its operation is held at the moment.
func (w *World) BeginUntil(moment Moment, args ...string) (*Process, *Gate) {
	w.t.Helper()
	gate := w.Hold(moment)
	process := w.Begin(args...)
	select {
	case <-gate.reached:
	case <-process.ended:
		w.t.Fatal("the command ended before anything came to the gate")
	}
	return process, gate
}

// OnCommand adds a hook for every program that starts on a machine.
func (w *World) OnCommand(hook machine.Hook) {
	w.hooks.mu.Lock()
	defer w.hooks.mu.Unlock()
	w.hooks.all = append(w.hooks.all, hook)
}

// commandHooks share the one hook that the machines have.
type commandHooks struct {
	mu  sync.Mutex
	all []machine.Hook
}

func (h *commandHooks) run(ctx context.Context, command machine.Command) {
	h.mu.Lock()
	hooks := slices.Clone(h.all)
	h.mu.Unlock()
	for _, hook := range hooks {
		hook(ctx, command)
	}
}
