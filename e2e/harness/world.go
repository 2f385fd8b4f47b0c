package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim"
	"github.com/slipway/slipway/internal/sim/hetzner/conformance"
	"github.com/slipway/slipway/internal/sim/latency"
)

const (
	// patience bounds every wait. It is there to end a hang, not to measure speed.
	patience = 3 * time.Minute
	// haste shortens the cloud's waits beyond the simulator's default speed.
	haste = 4
	// timeScale leaves slipway far more time than the world needs, which a busy machine uses up.
	timeScale = 0.2
)

// A World is one test's simulated cloud, and a user with a shell in it. Its methods fail the test.
type World struct {
	*sim.World
	// Name is the cluster that the methods are about. No other test has it.
	Name string
	// Cloud is the project as its owner would change it, behind slipway's back.
	Cloud *hcloud.Client
	// Home is SLIPWAY_HOME. Dir is the user's own home, and holds Kubeconfig.
	Home, Dir, Kubeconfig string

	t     *testing.T
	shell Shell
	hooks *commandHooks
}

// An Option changes how a world is set up.
type Option func(*setup)

type setup struct {
	sim       sim.Options
	ownEngine bool
	alone     bool
	timeScale float64
}

// OwnEngine gives the test an empty SLIPWAY_HOME. Without it, the test has an engine
// to itself but may find earlier tests' clusters there.
func OwnEngine(s *setup) { s.ownEngine = true }

// Alone runs the test with no other beside it.
func Alone(s *setup) { s.alone = true }

// ShortDeadlines is for tests that wait for slipway to give up. A boot or a rollout then has about ten seconds.
func ShortDeadlines(s *setup) { s.timeScale = 0.03 }

// Sim changes the simulator's options.
func Sim(change func(*sim.Options)) Option { return func(s *setup) { change(&s.sim) } }

var worlds atomic.Int32

// Start makes the test parallel and gives it a world, which ends with the test.
func Start(t *testing.T, options ...Option) *World {
	t.Helper()
	s := setup{timeScale: timeScale, sim: sim.Options{Profile: latency.Default().AtSpeed(haste)}}
	for _, option := range options {
		option(&s)
	}
	if !s.alone {
		t.Parallel()
	}
	require.NoError(t, dependOnSources())
	s.sim.Middleware = checkConformance(t)
	world, err := sim.Start(s.sim)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, world.Close()) })

	w := &World{World: world, Name: fmt.Sprintf("shop%03d", worlds.Add(1)), Dir: t.TempDir(), t: t, hooks: &commandHooks{}}
	lease := leaseHome
	if s.ownEngine {
		lease = emptyHome
	}
	home := lease(t)
	w.Home, w.Kubeconfig = home.Dir, filepath.Join(w.Dir, "kubeconfig")
	w.shell = NewShell(program, home).With(world.Env()...).
		With("HOME="+w.Dir, "KUBECONFIG="+w.Kubeconfig, fmt.Sprint("SLIPWAY_TIME_SCALE=", s.timeScale))
	w.Cloud = hcloud.NewClient(hcloud.WithEndpoint(world.Settings.Endpoint), hcloud.WithToken(world.Settings.Token),
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(50 * time.Millisecond)}))
	world.Machines.OnCommand(w.hooks.run)
	return w
}

// checkConformance holds all traffic to Hetzner's OpenAPI document, where that is at hand.
func checkConformance(t *testing.T) func(http.Handler) http.Handler {
	checker, err := conformance.Load(filepath.Join(Root(), "..", "shared", "data", "hcloud-openapi.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	require.NoError(t, err)
	// A request may still be in flight when the test has ended, and must not touch it then.
	violations := make(chan conformance.Violation, 10)
	t.Cleanup(func() {
		for len(violations) > 0 {
			t.Error(<-violations)
		}
	})
	return func(api http.Handler) http.Handler {
		return checker.Wrap(api, func(violation conformance.Violation) {
			select {
			case violations <- violation:
			default:
			}
		})
	}
}

// With returns the same world, seen from a shell with more variables, each written NAME=VALUE.
func (w *World) With(variables ...string) *World {
	other := *w
	other.shell = w.shell.With(variables...)
	return &other
}

// Another returns the same world, with its methods about a second cluster.
func (w *World) Another(name string) *World {
	other := *w
	other.Name = name
	return &other
}

// Inject adds faults, written as for slipway-sim --fault.
func (w *World) Inject(faults ...string) {
	w.t.Helper()
	for _, fault := range faults {
		require.NoError(w.t, w.World.Inject(fault))
	}
}

// Pools is the part of a cluster file that asks for the pools "control" and "web".
func Pools(controlPlanes, workers int) string {
	return fmt.Sprintf(`pools:
  - {name: control, role: control-plane, type: cx23, count: %d}
  - {name: web, type: cx33, count: %d}
`, controlPlanes, workers)
}

// File writes a cluster file with the world's Name and these keys, and returns its path.
func (w *World) File(keys string) string {
	w.t.Helper()
	path := filepath.Join(w.Dir, w.Name+".yaml")
	require.NoError(w.t, os.WriteFile(path, []byte("name: "+w.Name+"\n"+keys), 0o600))
	return path
}

// Eventually waits until the condition holds.
func (w *World) Eventually(what string, condition func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}
