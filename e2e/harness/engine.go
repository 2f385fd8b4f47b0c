package harness

import (
	"log/slog"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/slipway/slipway/internal/sim/session"
)

// spareHomes have an engine that no test is using. Starting one costs as much as a small test,
// and one engine for all would make every test queue for its database.
var spareHomes = make(chan session.Home, 4096)

// leaseHome returns a home whose engine runs, and is this test's until it ends.
func leaseHome(t *testing.T) (home session.Home) {
	select {
	case home = <-spareHomes:
	default:
		home = startEngine(t)
	}
	t.Cleanup(func() {
		// A failed test may leave an operation that retries for ever.
		if t.Failed() {
			require.NoError(t, home.Close())
		} else {
			spareHomes <- home
		}
	})
	return home
}

// startEngine starts one outside every world, so it has no token but those that clusters bring.
func startEngine(t *testing.T) session.Home {
	home, err := session.NewHome()
	require.NoError(t, err)
	output, err := NewShell(program, home).With("GOGC=400").Slipway(t.Context(), "list").CombinedOutput()
	require.NoError(t, err, "start an engine: %s", output)
	return home
}

func emptyHome(t *testing.T) session.Home {
	home, err := session.NewHome()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, home.Close()) })
	return home
}

// OtherEngine returns the same world, seen from an empty SLIPWAY_HOME.
func (w *World) OtherEngine() *World {
	w.t.Helper()
	home := emptyHome(w.t)
	other := w.With("SLIPWAY_HOME=" + home.Dir)
	other.Home = home.Dir
	return other
}

// KillEngine is kill -9.
func (w *World) KillEngine() {
	w.t.Helper()
	pid, err := w.shell.EnginePID(w.t.Context())
	require.NoError(w.t, err)
	require.NoError(w.t, syscall.Kill(pid, syscall.SIGKILL))
	w.Eventually("the engine is dead", func() bool {
		_, err := w.shell.EnginePID(w.t.Context())
		return err != nil
	})
}

// WorkflowID is that of the cluster's workflow.
func (w *World) WorkflowID() string { return "cluster-" + w.Name }

// Temporal connects to the engine with what `slipway env` prints.
func (w *World) Temporal() client.Client {
	w.t.Helper()
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{
		DisableFile: true, EnvLookup: JSON[exports](w.Must("env", "-o", "json")),
	})
	require.NoError(w.t, err)
	options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	temporal, err := client.DialContext(w.t.Context(), options)
	require.NoError(w.t, err)
	w.t.Cleanup(temporal.Close)
	return temporal
}

// StartTemporal starts a server that is not slipway's, with the temporal program, and returns its address.
func (w *World) StartTemporal() string {
	w.t.Helper()
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	require.NoError(w.t, probe.Close())
	address := probe.Addr().String()
	ip, port, _ := net.SplitHostPort(address)
	w.begin("temporal", "server", "start-dev", "--headless", "--ip", ip, "--port", port)
	w.Eventually("Temporal has its namespace", func() bool {
		return w.shell.Command(w.t.Context(), "temporal", "workflow", "count", "--address", address).Run() == nil
	})
	return address
}

type exports map[string]string

func (e exports) LookupEnv(name string) (string, bool) {
	value, ok := e[name]
	return value, ok
}

func (e exports) Environ() (variables []string) {
	for name, value := range e {
		variables = append(variables, name+"="+value)
	}
	return variables
}
