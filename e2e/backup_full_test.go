//go:build full

package e2e_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestControlPlanesBackUpAndPruneWithNoEngine(t *testing.T) {
	w, bucket := withBucket(harness.Start(t, harness.OwnEngine), "every: 2m\n  keep: 2")
	w.Create(bucket + single)
	manual := takeBackup(w)
	w.Must("engine", "stop")

	seen := map[string]bool{}
	w.Eventually("six have been taken", func() bool {
		for _, key := range w.S3.Keys() {
			seen[key] = true
		}
		return len(seen) >= 8
	})

	local := 0
	scheduled := backups(w, "scheduled")
	for _, b := range scheduled {
		if b.Node != "" {
			local++
		}
	}
	// One more may be on its way in, and the bucket keeps one more.
	require.InDelta(t, 2.5, local, 0.5)
	require.LessOrEqual(t, len(scheduled), 4)
	require.Equal(t, []backup{{manual, "manual", w.Node("control-1"), true}}, backups(w, "manual"))
	for place, text := range homeFiles(t, w) {
		require.False(t, mentions(text, w.S3.SecretKey) || mentions(text, passphrase), "a secret stands in %s", place)
	}
	for _, command := range w.Machines.Commands() {
		require.NotContains(t, command.String(), w.S3.SecretKey)
	}
}

func TestStatusWarnsOfAnOverdueBackup(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	fault := "program-fails:program=k3s etcd-snapshot"
	w.Inject(fault)
	w.Create("backups: {every: 2m}\n" + single)

	status := w.AwaitStatus("it warns", func(s harness.Status) bool { return len(s.Warnings) > 0 })

	require.Contains(t, status.Warnings[0], "there is no backup")
	w.Fails("status", w.Name, "--check")
	require.NoError(t, w.Lift(fault))
	w.AwaitStatus("it is content", func(s harness.Status) bool { return len(s.Warnings) == 0 && !s.NewestBackup.IsZero() })
}

func TestABucketThatRefusesCostsNothing(t *testing.T) {
	w, bucket := withBucket(harness.Start(t), "")
	file := w.File(bucket + single)

	w.With("S3_SECRET=").Run("create", "-f", file).Exits(harness.BadInput).Says("backups.s3.secretKey", "S3_SECRET")
	w.With("S3_SECRET=wrong").Fails("create", "-f", file).Says("bucket", "nothing is left")

	require.Empty(t, w.Changes())
}

func TestAnOutageOfS3HoldsUpNoUpgrade(t *testing.T) {
	w, bucket := withBucket(harness.Start(t), "")
	w.Create(old + bucket + single)
	require.NoError(t, w.S3.Close())

	w.Fails("backup", w.Name).Says("but not in S3")
	w.Must("upgrade", w.Name, "--to", "1.36")

	requireReleases(t, w, newestK3s)
	require.Len(t, backups(w, "manual"), 1)
	require.Len(t, backups(w, "upgrade"), 1)
}

func TestARestoreInPlaceCanItselfBeTakenBack(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	w.Create(harness.Pools(3, 1))
	w.Apply(keepsake)
	alice := w.Must("kubeconfig", w.Name, "--user", "alice", "--role", "view").Stdout
	name := takeBackup(w)
	w.Must("kubeconfig", w.Name, "--user", "alice", "--revoke")
	w.Must("replace", w.Name, "web-1", "--yes")
	w.Apply(afterthought)
	servers := w.Servers()

	_, gate := w.BeginUntil(harness.Command("*", "/usr/local/bin/k3s server --cluster-reset"), "restore", w.Name, name, "--yes")
	w.KillEngine()
	gate.Open()
	w.Must("watch", w.Name)

	w.RequireRunning(3, 1)
	require.Equal(t, servers, w.Servers())
	require.True(t, stored(w, "keepsake"))
	require.False(t, stored(w, "afterthought"))
	require.Equal(t, http.StatusForbidden, callAPI(t, alice, http.MethodGet, podsPath, ""), "access that was taken away stays so")

	w.Must("restore", w.Name, backups(w, "restore")[0].Name, "--yes")
	require.True(t, stored(w, "afterthought"))
	w.RequireRunning(3, 1)
}

func TestARestoreReplacesEveryControlPlane(t *testing.T) {
	w, bucket := withBucket(harness.Start(t, harness.ShortDeadlines), "")
	keys := bucket + harness.Pools(3, 2)
	w.Create(keys)
	w.Apply(keepsake)
	name, servers := takeBackup(w), w.Servers()
	w.RemoveServer(servers["control-1"])
	w.RemoveServer(servers["control-2"])
	w.PowerOff(servers["control-3"])
	w.Fails("scale", w.Name, "web", "3").Says("slipway restore")

	w.Must("restore", w.Name, name, "--yes")

	w.RequireRunning(3, 2)
	w.RequireServers("control-4", "control-5", "control-6", "web-1", "web-2")
	require.True(t, stored(w, "keepsake"))
	require.Empty(t, w.Plan(keys).Changes)
}

func TestADamagedBackupStopsNothing(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	name := takeBackup(w)
	w.Apply(keepsake)
	controlPlane, path := w.Machines.Machine(w.Node("control-1")), "/var/lib/slipway/backups/"+name+".db"
	snapshot, err := controlPlane.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, controlPlane.WriteFile(path, snapshot[:len(snapshot)-1]))

	w.Fails("restore", w.Name, name, "--yes").Says("is damaged")
	w.Fails("restore", w.Name, "yesterday", "--yes").Says("no backup")

	requireSameCluster(t, w)
}

func TestARestoreThatFailsHalfWayIsFinishedByTheNext(t *testing.T) {
	w := harness.Start(t)
	w.Create(balanced)
	w.Apply(keepsake)
	name := takeBackup(w)
	fault := "program-fails:program=k3s server --cluster-reset"
	w.Inject(fault)

	w.Fails("restore", w.Name, name, "--yes").Says("tries again")

	require.Contains(t, w.Status().Warnings[0], "a restore has stopped half way")
	w.Fails("scale", w.Name, "web", "1").Says("slipway restore")
	require.NoError(t, w.Lift(fault))
	w.Must("restore", w.Name, name, "--yes")
	w.RequireRunning(3, 0)
	require.True(t, stored(w, "keepsake"))
	require.Empty(t, rebootLock(w))
}

func TestARestoreTakesBackAnUpgradeThatBrokeTheControlPlane(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(old + pair)
	w.Apply(keepsake)
	w.Inject("bad-release:server=*-control-1,version=" + newestK3s)
	w.Fails("upgrade", w.Name, "--to", "1.36")

	w.Must("restore", w.Name, backups(w, "upgrade")[0].Name, "--yes")

	requireReleases(t, w, oldK3s, oldK3s)
	require.Equal(t, "running", w.Status().Phase)
	require.True(t, stored(w, "keepsake"))
}
