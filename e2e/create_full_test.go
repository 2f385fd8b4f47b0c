//go:build full

package e2e_test

import (
	"fmt"
	"testing"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/sim/mirror"
)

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
