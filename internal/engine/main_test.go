package engine

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

const (
	taskQueue = "test"
	runEngine = "run-engine"
)

// engineCommand is this test binary, which TestMain turns into an engine.
var engineCommand = []string{os.Args[0], runEngine}

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != runEngine {
		os.Exit(m.Run())
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := Engine{Home: os.Getenv("SLIPWAY_HOME")}.Run(ctx, startGreeter)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func startGreeter(temporal client.Client) (stop func(), err error) {
	greeter := worker.New(temporal, taskQueue, worker.Options{})
	greeter.RegisterWorkflow(Greet)
	return greeter.Stop, greeter.Start()
}

// Greet waits for a signal that says whom to greet.
func Greet(ctx workflow.Context, greeting string) (string, error) {
	var name string
	workflow.GetSignalChannel(ctx, "name").Receive(ctx, &name)
	return greeting + ", " + name, workflow.Sleep(ctx, time.Millisecond)
}

// newEngine is a stopped engine, in a home whose name needs care in a URI.
func newEngine(t *testing.T) Engine {
	t.Helper()
	e := Engine{Home: filepath.Join(t.TempDir(), "my home?#100%")}
	t.Cleanup(func() { require.NoError(t, e.Stop(context.Background())) })
	return e
}

func ensure(t *testing.T, e Engine) Info {
	t.Helper()
	info, err := e.Ensure(t.Context(), engineCommand)
	require.NoError(t, err)
	return info
}

func dial(t *testing.T, e Engine, info Info) client.Client {
	t.Helper()
	options, err := e.ClientOptions(info)
	require.NoError(t, err)
	temporal, err := client.DialContext(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(temporal.Close)
	return temporal
}

// startGreeting returns once the workflow waits for its signal.
func startGreeting(t *testing.T, temporal client.Client, id string) {
	t.Helper()
	_, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: taskQueue}, Greet, "hello")
	require.NoError(t, err)
	_, err = temporal.QueryWorkflow(t.Context(), id, "", client.QueryTypeStackTrace)
	require.NoError(t, err)
}

func finishGreeting(t *testing.T, temporal client.Client, id string) {
	t.Helper()
	require.NoError(t, temporal.SignalWorkflow(t.Context(), id, "", "name", "world"))
	var result string
	require.NoError(t, temporal.GetWorkflow(t.Context(), id, "").Get(t.Context(), &result))
	require.Equal(t, "hello, world", result)
}

func crash(t *testing.T, e Engine, info Info) {
	t.Helper()
	require.NoError(t, syscall.Kill(info.PID, syscall.SIGKILL))
	require.Eventually(t, func() bool { return syscall.Kill(info.PID, 0) != nil }, time.Minute, pollInterval)
	require.FileExists(t, e.path(infoFile), "a crash leaves the record behind")
}
