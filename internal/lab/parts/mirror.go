package parts

import (
	"os"
	"path/filepath"

	"github.com/goccy/go-yaml"

	"github.com/slipway/slipway/internal/catalog"
)

const (
	mirrorURL = "http://" + Address + "/mirror/"
	// CatalogURL is the lab's catalog.
	CatalogURL = mirrorURL + "catalog.yaml"

	diskFile = DiskImage + ".raw.zst"
)

// buildMirror lays the downloads out as their publishers do, with checksums and a catalog.
func buildMirror(w workshop, debian, kubernetes, disks string) error {
	text, err := yaml.Marshal(labCatalog())
	if err != nil {
		return err
	}
	if err := w.write("catalog.yaml", text); err != nil {
		return err
	}
	if err := w.unpack("manifests", "manifests"); err != nil {
		return err
	}
	release, programs := "v"+kubernetesVersion, filepath.Join(debian, "programs", "usr")
	if err := os.Mkdir(w.path(release), 0o755); err != nil {
		return err
	}
	return w.run(
		[]string{"ln", kubernetes + "/bin/kubeadm", kubernetes + "/bin/kubelet", kubernetes + "/bin/kubectl", release},
		[]string{"ln", programs + "/sbin/runc", filepath.Join(disks, diskFile), "."},
		[]string{"tar", "-czf", "containerd.tar.gz", "-C", programs, "bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"},
		[]string{"tar", "-czf", "cni-plugins.tgz", "-C", programs + "/lib/cni", "."},
		[]string{"sh", "-ec", `sha256sum "$0"/* runc *.tar.gz *.tgz *.zst >SHA256SUMS`, release},
	)
}

func labCatalog() catalog.Catalog {
	file := func(name string) catalog.File {
		return catalog.File{URL: mirrorURL + name, Checksums: mirrorURL + "SHA256SUMS"}
	}
	addons := map[string]catalog.Addon{}
	for _, name := range []string{"cloud-controller", "csi", "flannel"} {
		addons[name] = catalog.Addon{Version: "stand-in", URL: mirrorURL + "manifests/" + name + ".yaml"}
	}
	return catalog.Catalog{
		Version: catalog.FormatVersion,
		Distributions: map[string]catalog.Distribution{"kubeadm": {
			Releases: []string{"v" + kubernetesVersion},
			Files: map[string]catalog.File{
				"kubeadm":     file("{version}/kubeadm"),
				"kubelet":     file("{version}/kubelet"),
				"kubectl":     file("{version}/kubectl"),
				"containerd":  file("containerd.tar.gz"),
				"runc":        file("runc"),
				"cni-plugins": file("cni-plugins.tgz"),
			},
			// Hosts run on the machine's kernel, whatever kubeadm thinks of it.
			IgnorePreflightErrors: []string{"SystemVerification"},
		}},
		Images:     map[string]catalog.Image{DiskImage: {Family: "cloud-init", Disk: new(file(diskFile))}},
		RescueBase: StockImage,
		Addons:     addons,
	}
}
