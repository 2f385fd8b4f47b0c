package engine

import (
	"bytes"
	"database/sql"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"
)

func TestWorkflowsSurviveCrashAndStop(t *testing.T) {
	t.Parallel()
	e := newEngine(t)
	first := ensure(t, e)
	temporal := dial(t, e, first)
	startGreeting(t, temporal, "crash")
	startGreeting(t, temporal, "stop")

	crash(t, e, first)
	_, running, err := e.Status()
	require.NoError(t, err)
	require.False(t, running)
	second := ensure(t, e)
	require.NotEqual(t, first.PID, second.PID)
	finishGreeting(t, dial(t, e, second), "crash")

	require.NoError(t, e.Stop(t.Context()))
	require.NoFileExists(t, e.path(infoFile))
	require.True(t, e.Owns(second.Address))
	temporal = dial(t, e, ensure(t, e))
	finishGreeting(t, temporal, "stop")

	described, err := temporal.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: first.Namespace})
	require.NoError(t, err)
	require.Equal(t, retention, described.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration())
}

func TestOneEnginePerHome(t *testing.T) {
	t.Parallel()
	e := newEngine(t)
	infos := make([]Info, 5)
	var commands errgroup.Group
	for i := range infos {
		commands.Go(func() (err error) {
			infos[i], err = e.Ensure(t.Context(), engineCommand)
			return err
		})
	}
	require.NoError(t, commands.Wait())
	for _, info := range infos {
		require.Equal(t, infos[0], info)
	}
	require.ErrorContains(t, e.Run(t.Context(), startGreeter), "already running")
}

// Not parallel: a process forked by another test would hold these listeners open for a moment.
func TestPortsAreKeptUnlessTaken(t *testing.T) {
	e := newEngine(t)
	require.NoError(t, e.prepareHome())
	claim := func() (ui, frontend string) {
		listener, address, err := e.claimPorts()
		require.NoError(t, err)
		require.NoError(t, listener.Close())
		return listener.Addr().String(), address.String()
	}
	require.False(t, e.Owns("127.0.0.1:0"))
	firstUI, first := claim()
	secondUI, second := claim()
	require.Equal(t, firstUI, secondUI)
	require.Equal(t, first, second)

	squatter, err := net.Listen("tcp", first)
	require.NoError(t, err)
	defer func() { _ = squatter.Close() }()
	_, moved := claim()
	require.NotEqual(t, first, moved)
	require.True(t, e.Owns(moved))
	require.True(t, e.Owns(first), "an old shell still exports it")
	require.True(t, e.Owns(strings.Replace(moved, loopback, "localhost", 1)))
	require.False(t, e.Owns(strings.Replace(moved, loopback, "temporal.example.com", 1)))
	require.False(t, e.Owns(firstUI))
}

func TestEnsureStartsAgainAfterAnEarlyDeath(t *testing.T) {
	t.Parallel()
	e := newEngine(t)
	self, err := os.Executable()
	require.NoError(t, err)
	const dieOnce = `mkdir "$SLIPWAY_HOME/died" && exit 1; exec "$@"`
	_, err = e.Ensure(t.Context(), []string{"sh", "-c", dieOnce, "sh", self, runEngine})
	require.NoError(t, err)
	require.DirExists(t, e.path("died"))
}

func TestFailedStartShowsTheLog(t *testing.T) {
	t.Parallel()
	e := newEngine(t)
	require.NoError(t, e.prepareHome())
	require.NoError(t, os.WriteFile(e.path(logFile), []byte("an earlier run\n"), ownerOnlyFile))
	require.NoError(t, os.WriteFile(e.path(databaseFile), bytes.Repeat([]byte("garbage "), 1000), ownerOnlyFile))

	_, err := e.Ensure(t.Context(), engineCommand)
	require.ErrorContains(t, err, "file is not a database")
	require.ErrorContains(t, err, e.path(logFile))
	require.NotContains(t, err.Error(), "an earlier run")
}

func TestNewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	require.Equal(t, "0.11/0.1", schemaVersion, "Temporal's schema has changed: ensureSchema must now migrate older databases")

	uri := "file:" + filepath.Join(t.TempDir(), databaseFile)
	require.NoError(t, ensureSchema(t.Context(), uri))
	require.NoError(t, ensureSchema(t.Context(), uri))
	execSQL(t, uri, "UPDATE slipway_schema SET version = '0.12/0.1'")
	require.ErrorContains(t, ensureSchema(t.Context(), uri), "upgrade slipway")
}

func TestInterruptedSetupLeavesNoHalfSchema(t *testing.T) {
	t.Parallel()
	uri := "file:" + filepath.Join(t.TempDir(), databaseFile)
	// This table comes late in the set-up, so the clash stops it halfway.
	execSQL(t, uri, "CREATE TABLE executions_visibility (obstacle TEXT)")
	require.ErrorContains(t, ensureSchema(t.Context(), uri), "already exists")
	execSQL(t, uri, "DROP TABLE executions_visibility")
	require.NoError(t, ensureSchema(t.Context(), uri))
}

func execSQL(t *testing.T, uri, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", uri)
	require.NoError(t, err)
	_, err = db.Exec(statement)
	require.NoError(t, err)
	require.NoError(t, db.Close())
}

func TestFullLogIsRotatedUnderItsWriter(t *testing.T) {
	t.Parallel()
	e := Engine{Home: t.TempDir()}
	log, _, err := e.openLog()
	require.NoError(t, err)
	defer func() { _ = log.Close() }()
	_, err = log.Write(make([]byte, logLimit))
	require.NoError(t, err)

	require.NoError(t, e.rotateLog())
	_, err = log.WriteString("later\n")
	require.NoError(t, err)
	require.Equal(t, "later", e.logEnd(0))
	require.FileExists(t, e.path(logFile+".1"))
}

func TestSharedFolderIsNoHome(t *testing.T) {
	t.Parallel()
	e := Engine{Home: t.TempDir()}
	require.NoError(t, os.Chmod(e.Home, os.ModeSticky|os.ModePerm))
	_, err := e.Ensure(t.Context(), engineCommand)
	require.ErrorContains(t, err, "shared between users")
}
