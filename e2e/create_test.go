package e2e_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/latency"
)

func TestExamplesRunAndLeaveNothing(t *testing.T) {
	t.Parallel()
	for _, example := range []struct{ file, name, image string }{
		{"k3s.yaml", "basic", "ubuntu-24.04"},
		{"k3s-coreos.yaml", "coreos", "fedora-coreos"},
	} {
		t.Run(example.file, func(t *testing.T) {
			asInTheDemo := harness.Sim(func(o *sim.Options) { o.Profile = latency.Default() })
			w := harness.Start(t, asInTheDemo).Another(example.name)
			before := w.AddNeighbours()

			w.Must("create", "-f", harness.Example(example.file))

			status := w.RequireRunning(3, 3)
			requireImage(t, w, status, example.image)
			requireAddons(t, w, "hcloud-cloud-controller-manager", "hcloud-csi-controller", "hcloud-csi-node")
			requireLabels(t, w, status, before)
			require.Len(t, w.Owned("load_balancer"), 1)
			w.Must("status", w.Name).Says("running", w.Name+"-web-3")

			w.Delete()
			w.RequireGone(before)
		})
	}
}

func requireImage(t *testing.T, w *harness.World, status harness.Status, image string) {
	t.Helper()
	for _, node := range status.Nodes() {
		require.Equal(t, image, w.Machines.Machine(node.Name).Image(), node.Name)
	}
}

func requireAddons(t *testing.T, w *harness.World, wanted ...string) {
	t.Helper()
	var names []string
	for _, d := range kubernetes.List[*appsv1.Deployment](w.Kubernetes()) {
		names = append(names, d.Name)
	}
	for _, d := range kubernetes.List[*appsv1.DaemonSet](w.Kubernetes()) {
		names = append(names, d.Name)
	}
	require.Subset(t, names, wanted)
}

func requireLabels(t *testing.T, w *harness.World, status harness.Status, before harness.Snapshot) {
	t.Helper()
	for _, r := range w.Inventory() {
		// Hetzner makes a server's addresses, and deletes them with it.
		if _, foreign := before[r.Kind+" "+r.Name]; !foreign && r.Kind != "primary_ip" {
			require.Subset(t, r.Labels, map[string]string{"slipway/cluster": w.Name, "slipway/id": status.ID}, "%s %s", r.Kind, r.Name)
		}
	}
	for _, server := range w.Owned("server") {
		require.Subset(t, slices.Collect(maps.Keys(server.Labels)), []string{"slipway/pool", "slipway/role"})
	}
	require.NotEmpty(t, w.Owned("network")[0].Labels["slipway/owner"])
}

func TestCoreOSNeverRebootsByItself(t *testing.T) {
	w := harness.Start(t)
	w.Create(coreOS + single)

	settings, err := w.Machines.Machines()[0].ReadFile("/etc/zincati/config.d/90-disable-auto-updates.toml")
	require.NoError(t, err)
	require.Regexp(t, `\[updates\]\s+enabled = false`, string(settings))
}

func TestUpstreamAddonManifests(t *testing.T) {
	dir := filepath.Join(harness.Root(), "..", "shared", "data", "addons")
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("the upstream manifests are not at hand: %v", err)
	}
	w := harness.Start(t, harness.Sim(func(o *sim.Options) { o.AddonDir = dir }))
	w.Create(kubeadm + pair)

	w.RequireRunning(1, 1)
	requireAddons(t, w, "kube-flannel-ds", "hcloud-cloud-controller-manager", "hcloud-csi-controller")
}

func TestBareCreateFitsANewAccountAndWhatIsInStock(t *testing.T) {
	w := harness.Start(t)
	w.Inject("quota:resource=servers,limit=5", "no-stock:type=cx23")

	created := harness.JSON[harness.Status](w.Must("create", "-o", "json"))

	w.Another(created.Name).RequireRunning(1, 2)
}

func TestNodesUseThePrivateAddressThatHetznerReports(t *testing.T) {
	w := harness.Start(t)
	w.Create(harness.Pools(1, 2))

	for _, server := range w.API.Machines(sim.DefaultProject) {
		node, ok := kubernetes.Get[*corev1.Node](w.Kubernetes(), "", server.Name)
		require.True(t, ok, server.Name)
		require.Contains(t, node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: server.Private.IP.String()})
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
