package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

type backup struct {
	Name, Reason, Node string
	InS3               bool
}

func backups(w *harness.World, reason string) []backup {
	all := harness.JSON[[]backup](w.Must("backups", w.Name, "-o", "json"))
	return slices.DeleteFunc(all, func(b backup) bool { return b.Reason != reason })
}

func takeBackup(w *harness.World) string {
	return harness.JSON[backup](w.Must("backup", w.Name, "-o", "json")).Name
}

const passphrase = "correct horse battery staple"

// withBucket returns a shell that has the keys of the world's bucket, and the part of a cluster file that names it.
func withBucket(w *harness.World, moreKeys string) (*harness.World, string) {
	s3 := w.S3
	return w.With("S3_ACCESS="+s3.AccessKey, "S3_SECRET="+s3.SecretKey, "SLIPWAY_PASSPHRASE="+passphrase), fmt.Sprintf(`backups:
  s3: {endpoint: %q, region: %s, bucket: %s, folder: etcd, pathStyle: true,
    accessKey: {env: S3_ACCESS}, secretKey: {env: S3_SECRET}, passphrase: {env: SLIPWAY_PASSPHRASE}}
  %s
`, s3.Endpoint, s3.Region, s3.Bucket, moreKeys)
}

const afterthought = `{apiVersion: v1, kind: ConfigMap, metadata: {name: afterthought, namespace: default}}`

func stored(w *harness.World, name string) bool {
	_, has := kubernetes.Get[*corev1.ConfigMap](w.Kubernetes(), "default", name)
	return has
}

func TestALostLaptopAndALostControlPlaneAreNoLostCluster(t *testing.T) {
	w, bucket := withBucket(harness.Start(t), "")
	w.Create(bucket + pair)
	w.Apply(keepsake)
	name := takeBackup(w)
	w.Apply(afterthought)
	export, err := w.S3.Get("etcd/" + w.Status().ID + "/state.age")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(w.Dir, "state.age"), export, 0o600))
	w.RemoveServer(w.Servers()["control-1"])

	heir := w.OtherEngine()
	heir.Fails("recover", w.Name, "--yes").Says("state import")
	heir.Must("state", "import", "state.age")
	heir.Fails("restore", w.Name, name).Says("--yes")
	heir.Must("restore", w.Name, name, "--yes")

	heir.RequireRunning(1, 1)
	w.RequireServers("control-2", "web-1")
	require.True(t, stored(w, "keepsake"))
	require.False(t, stored(w, "afterthought"))
	require.Empty(t, heir.Plan(bucket+pair).Changes)
}
