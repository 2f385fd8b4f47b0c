//go:build full

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/sim/mirror"
)

func TestReusedAddressWorksAndKnownHostsIsLeftAlone(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	w.Create(single)
	first := w.Status()
	address := first.Nodes()[0].PublicIPv4
	hostKey, err := w.Machines.Machines()[0].ReadFile("/etc/ssh/ssh_host_ed25519_key.pub")
	require.NoError(t, err)
	knownHosts, remembered := filepath.Join(w.Dir, ".ssh", "known_hosts"), address+" "+string(hostKey)
	require.NoError(t, os.Mkdir(filepath.Dir(knownHosts), 0o700))
	require.NoError(t, os.WriteFile(knownHosts, []byte(remembered), 0o600))
	w.Delete()

	w.Create(single)

	second := w.RequireRunning(1, 0)
	require.Equal(t, address, second.Nodes()[0].PublicIPv4)
	require.NotEqual(t, first.ID, second.ID)
	require.Equal(t, remembered, readFile(t, knownHosts))
}

func TestOwnDiskImageInEveryFormat(t *testing.T) {
	w := harness.Start(t)
	file := "pools:\n"
	for i, format := range []mirror.Format{mirror.Raw, mirror.XZ, mirror.Gzip, mirror.Zstd, mirror.Qcow2} {
		role, disk := "worker", w.Mirror.OwnDisk(catalog.AMD64, format)
		if i == 0 {
			role = "control-plane"
		}
		file += fmt.Sprintf("  - {name: p%d, role: %s, type: cx23, os: {url: %q, sha256: %q, family: cloud-init}}\n", i, role, disk.URL, disk.SHA256)
	}

	w.Create(file)

	requireImage(t, w, w.RequireRunning(1, 4), mirror.OwnImage)
}

func TestKubeadm(t *testing.T) {
	w := harness.Start(t)
	w.Create(kubeadm + harness.Pools(3, 1))

	w.RequireRunning(3, 1)
	requireAddons(t, w, "kube-flannel-ds", "hcloud-cloud-controller-manager")
}
