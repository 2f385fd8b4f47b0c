//go:build full

package e2e_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/sim"
	"github.com/slipway/slipway/internal/sim/hetzner"
)

func export(t *testing.T, w *harness.World) string {
	path := filepath.Join(w.Dir, "export.age")
	require.NoError(t, os.WriteFile(path, []byte(w.Must("state", "export", w.Name).Stdout), 0o600))
	return path
}

func TestAnImportTakesChargeAndTheOldEngineStandsDown(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines).With("SLIPWAY_PASSPHRASE=" + passphrase)
	before := w.Snapshot()
	w.Create(pair)
	file := export(t, w)
	w.Fails("state", "import", file).Says("on record here already")
	w.Must("scale", w.Name, "web", "2")
	heir := w.OtherEngine()

	heir.With("SLIPWAY_PASSPHRASE=another").Run("state", "import", file).Exits(harness.BadInput).Says("passphrase")
	heir.Must("state", "import", file)

	// The file is older than the cluster.
	heir.RequireRunning(1, 2)
	require.Empty(t, heir.Plan(harness.Pools(1, 2)).Changes)
	w.AwaitStatus("it has stood down", func(s harness.Status) bool {
		return len(s.Warnings) > 0 && strings.Contains(s.Warnings[0], "stood down")
	})
	for _, command := range [][]string{{"scale", w.Name, "web", "3"}, {"backup", w.Name}, {"renew", w.Name}, {"delete", w.Name, "--yes"}} {
		w.Fails(command...).Says("another engine is in charge")
	}
	heir.Fails("state", "forget", w.Name).Says("still needed")

	w.Must("state", "import", file)
	heir.Must("state", "forget", w.Name)
	heir.Fails("status", w.Name).Says("no such cluster")
	w.Delete()
	w.RequireGone(before)
}

func TestAnEngineThatWakesInMidOperationChangesNothing(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine).With("SLIPWAY_PASSPHRASE=" + passphrase)
	w.Create(old + harness.Pools(1, 2))
	file := export(t, w)
	_, gate := w.BeginUntil(harness.Command(w.Node("web-1"), "curl"), "upgrade", w.Name, "--to", "1.36")
	w.KillEngine()
	gate.Open()
	heir := w.OtherEngine()
	heir.Must("state", "import", file)

	w.Fails("watch", w.Name).Says("another engine is in charge")

	requireReleases(t, heir, oldK3s, oldK3s, oldK3s)
	heir.Must("upgrade", w.Name, "--to", "1.36")
	requireReleases(t, heir, newestK3s, newestK3s, newestK3s)
}

func TestATakeoverInMidUpgradeFindsWhatTheNodesRun(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine).With("SLIPWAY_PASSPHRASE=" + passphrase)
	w.Create("kubernetes: {version: '1.34'}\naddons: {kured: {enabled: true}}\n" + harness.Pools(1, 2))
	file := export(t, w)
	_, gate := w.BeginUntil(harness.Command(w.Node("web-1"), "install -m 0755 /var/lib/slipway/releases/"+newestK3s+"/k3s"), "upgrade", w.Name, "--to", "1.36")
	w.KillEngine()
	heir := w.OtherEngine()

	heir.Must("state", "import", file)

	requireReleases(t, heir, newestK3s, oldK3s, oldK3s)
	require.Empty(t, rebootLock(w))
	require.Equal(t, "degraded", heir.Status().Phase)
	gate.Open()
	heir.Fails("upgrade", w.Name, "--to", "1.35").Says("cannot be downgraded")
	heir.Must("upgrade", w.Name)
	requireReleases(t, heir, newestK3s, newestK3s, newestK3s)
}

func TestAnEngineWhoseTokenIsRevokedStaysDown(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines).With("SLIPWAY_PASSPHRASE=" + passphrase)
	w.Create(single)
	fresh := harness.NewToken()
	w.API.AddToken(sim.DefaultProject, hetzner.Token{Secret: fresh})
	heir := w.OtherEngine().With("HCLOUD_TOKEN=" + fresh)
	heir.Must("state", "import", export(t, w))

	w.API.RevokeToken(w.Settings.Token)

	w.Fails("backup", w.Name).Says("not accept the token")
	w.Fails("kubeconfig", w.Name, "--user", "bob", "--role", "view").Says("not accept the token")
	// The record that it has kept gets it the cluster back with no rescue.
	w.With("HCLOUD_TOKEN="+fresh).Must("recover", w.Name)
	w.Must("backup", w.Name)
	heir.Fails("backup", w.Name).Says("another engine is in charge")
}

func TestAnOldExportChangesNothingWhileTheControlPlanesAreSilent(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines).With("SLIPWAY_PASSPHRASE=" + passphrase)
	w.Create(pair)
	file := export(t, w)
	w.Must("scale", w.Name, "web", "2")
	controlPlane := w.Servers()["control-1"]
	w.PowerOff(controlPlane)
	heir := w.OtherEngine()

	heir.Must("state", "import", file)

	require.Contains(t, heir.Status().Warnings[0], "its record may be old")
	heir.Fails("scale", w.Name, "web", "1", "--yes").Says("its record may be old")
	heir.AwaitStatus("it has seen the silence", func(s harness.Status) bool {
		return strings.Contains(fmt.Sprint(s.Warnings), "no control plane answers")
	})
	_, _, err := w.Cloud.Server.Poweron(t.Context(), &hcloud.Server{ID: controlPlane})
	require.NoError(t, err)
	heir.AwaitStatus("it has the newer record", func(s harness.Status) bool { return s.Operation == nil && s.Pool("web").Count == 2 })
	require.Empty(t, heir.Plan(harness.Pools(1, 2)).Changes)
}

func TestRecoverNeedsOnlyTheToken(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string]string{"one control plane": pair, "CoreOS": coreOS + harness.Pools(3, 1)} {
		t.Run(name, func(t *testing.T) {
			w := harness.Start(t, harness.OwnEngine)
			w.Create(keys)
			w.Apply(keepsake)
			controlPlanes := w.Status().Pool("control").Count
			copied, err := w.Machines.Machine(w.Node("control-1")).ReadFile("/var/lib/slipway/record")
			require.NoError(t, err)
			require.False(t, mentions(string(copied), `"endpoint"`), "the settings, and with them the token, stay with the engine")
			require.True(t, mentions(string(copied), w.Status().ID))
			w.KillEngine()
			heir := w.OtherEngine()

			heir.Fails("recover", w.Name).Says("rescue system", "--yes")
			_, gate := heir.BeginUntil(harness.Reply("POST /servers/*/actions/enable_rescue"), "recover", w.Name, "--yes", "-o", "json")
			heir.KillEngine()
			gate.Open()
			w.Eventually("the cluster is on record", func() bool { return heir.Run("watch", w.Name).Status == harness.Done })

			heir.Must("scale", w.Name, "web", "2")
			heir.RequireRunning(controlPlanes, 2)
			require.True(t, stored(w, "keepsake"))
			require.Len(t, w.Owned("ssh_key"), 1)
		})
	}
}

func TestRecoverWithTheUsersKeyStopsNothing(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	own, path := secret.DeriveSSHKey("the user", "laptop"), filepath.Join(w.Dir, "id")
	require.NoError(t, os.WriteFile(path, []byte(own.Private()), 0o600))
	w.Must("ssh", w.Name, "control-1", "--", "echo '"+own.Public()+"' >>/root/.ssh/authorized_keys")
	heir := w.OtherEngine()

	heir.Must("recover", w.Name, "--ssh-key", path)

	require.Empty(t, w.Requests("POST /servers/*/actions/*"))
	heir.Must("scale", w.Name, "web", "1")
	heir.RequireRunning(1, 1)
}

func TestARecoveryThatFailsBootsTheControlPlaneAgain(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	w.Must("ssh", w.Name, "control-1", "--", "rm /var/lib/slipway/record")

	w.OtherEngine().Fails("recover", w.Name, "--yes").Says("no copy of the record")

	w.Eventually("it answers", func() bool { return w.Run("backup", w.Name).Status == harness.Done })
	require.Len(t, w.Owned("ssh_key"), 1)
}

func TestARenamedClusterKeepsItsServers(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	before := w.Snapshot()
	keys := windowAt(time.Now().Add(12*time.Hour), "1h") + pair
	w.Create(old + keys)
	renamed := w.Another("emporium")
	w.Run("rename", w.Name, "Emporium").Exits(harness.BadInput)

	w.Must("rename", w.Name, renamed.Name)

	w.Fails("status", w.Name).Says("no such cluster")
	require.Empty(t, renamed.Plan(old+keys).Changes)
	require.Equal(t, []string{"slipway-emporium"}, slices.Collect(maps.Keys(loadKubeconfig(t, readFile(t, w.Kubeconfig)).Contexts)))
	require.NoError(t, schedule(renamed).Trigger(t.Context(), client.ScheduleTriggerOptions{}))
	renamed.AwaitEnd("upgrade")
	renamed.Must("scale", renamed.Name, "web", "2")
	renamed.RequireServers(w.Node("control-1"), w.Node("web-1"), "web-2")
	require.Equal(t, newestK3s, renamed.Status().Version)
	renamed.Delete()
	w.RequireGone(before)
}
