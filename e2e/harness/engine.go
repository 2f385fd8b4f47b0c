package harness

import (
	"context"
	"log/slog"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/slipway/slipway/internal/sim/session"
)

// spareHomes have an engine that no test is using. Starting one costs as much as a small test,
// and one engine for all would make every test queue for its database.
var spareHomes = make(chan spareHome, 4096)

type spareHome struct {
	session.Home
	temporal client.Client
}

// leaseHome returns a home whose engine runs, and is this test's until it ends.
func leaseHome(t *testing.T) session.Home {
	var home spareHome
	select {
	case home = <-spareHomes:
	default:
		home = startEngine(t)
	}
	t.Cleanup(func() {
		// A failed test may have left its engine dead.
		if t.Failed() {
			require.NoError(t, home.Close())
			return
		}
		home.terminateAll(t)
		spareHomes <- home
	})
	return home.Home
}

// startEngine starts one outside every world, so it has no token but those that clusters bring.
func startEngine(t *testing.T) spareHome {
	home, err := session.NewHome()
	require.NoError(t, err)
	env, err := NewShell(program, home).With("GOGC=400").Slipway(t.Context(), "env", "-o", "json").Output()
	require.NoError(t, err, "start an engine")
	return spareHome{home, dial(t, Result{t: t, Stdout: string(env)})}
}

// terminateAll keeps a test's clusters from watching, or retrying in, a world that is gone.
func (h spareHome) terminateAll(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	running, err := h.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowType='Cluster' AND ExecutionStatus='Running'"})
	require.NoError(t, err)
	for _, run := range running.GetExecutions() {
		// The list lags, so it may have ended already.
		_ = h.temporal.TerminateWorkflow(ctx, run.GetExecution().GetWorkflowId(), "", "the test is over")
	}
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
	temporal := dial(w.t, w.Must("env", "-o", "json"))
	w.t.Cleanup(temporal.Close)
	return temporal
}

func dial(t *testing.T, env Result) client.Client {
	t.Helper()
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: true, EnvLookup: JSON[exports](env)})
	require.NoError(t, err)
	options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	temporal, err := client.DialContext(t.Context(), options)
	require.NoError(t, err)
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
