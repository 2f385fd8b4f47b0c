package session_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/session"
)

// TestMain lets the test binary stand in for an engine.
func TestMain(m *testing.M) {
	if home := os.Getenv("ENGINE_HOME"); home != "" {
		lock := flock.New(filepath.Join(home, "engine.lock"))
		fmt.Println(lock.Lock(), os.WriteFile(filepath.Join(home, "engine.json"), fmt.Appendf(nil, `{"pid":%d}`, os.Getpid()), 0o600))
		time.Sleep(time.Minute)
		fmt.Println(lock.Unlock())
		return
	}
	m.Run()
}

func TestRunHidesTheUsersOwnSetUp(t *testing.T) {
	t.Setenv("HCLOUD_CONTEXT", "production")
	t.Setenv("TEMPORAL_ADDRESS", "production")
	t.Setenv("KUBECONFIG", "production")
	t.Setenv("SLIPWAY_HOME", "production")
	file := filepath.Join(t.TempDir(), "seen")
	script := `test -d "$SLIPWAY_HOME" && echo "$SLIPWAY_HOME" "$KUBECONFIG" "$HCLOUD_TOKEN" $HCLOUD_CONTEXT $TEMPORAL_ADDRESS >"$0"`

	status, err := session.Run(t.Context(), []string{"HCLOUD_TOKEN=simulated"}, []string{"sh", "-c", script, file})

	require.NoError(t, err)
	require.Zero(t, status)
	seen, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NotContains(t, string(seen), "production")
	require.Contains(t, string(seen), "simulated")
	require.NoDirExists(t, strings.Fields(string(seen))[0])
}

func TestRunPassesSignalsOn(t *testing.T) {
	status, err := session.Run(t.Context(), nil, []string{"sh", "-c", "kill -TERM $PPID; exec sleep 60"})
	require.NoError(t, err)
	require.Equal(t, 128+int(syscall.SIGTERM), status)
}

func TestCloseStopsTheEngine(t *testing.T) {
	home, err := session.NewHome()
	require.NoError(t, err)
	engine := exec.CommandContext(t.Context(), os.Args[0])
	engine.Env = append(os.Environ(), "ENGINE_HOME="+home.Dir)
	output, err := engine.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, engine.Start())
	started, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "<nil> <nil>\n", started)

	require.NoError(t, home.Close())

	require.EqualError(t, engine.Wait(), "signal: terminated")
	require.NoDirExists(t, home.Dir)
}
