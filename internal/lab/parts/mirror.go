package parts

import (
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
func buildMirror(w workshop, debian, disks string, releases map[string]string) error {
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
	for release, dir := range releases {
		if err := w.run([]string{"mkdir", release}, []string{"ln", dir + "/bin/kubeadm", dir + "/bin/kubelet", dir + "/bin/kubectl", release}); err != nil {
			return err
		}
	}
	programs := filepath.Join(debian, "programs", "usr")
	return w.run(
		[]string{"ln", programs + "/sbin/runc", filepath.Join(disks, diskFile), "."},
		[]string{"tar", "-czf", "containerd.tar.gz", "-C", programs, "bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"},
		[]string{"tar", "-czf", "cni-plugins.tgz", "-C", programs + "/lib/cni", "."},
		[]string{"tar", "-czf", "etcd.tar.gz", "-C", programs, "--transform=s/^bin/etcd-linux-amd64/", "bin/etcdctl", "bin/etcdutl"},
		[]string{"sh", "-ec", `for file in v*/* runc *.tar.gz *.tgz *.zst; do sha256sum "$file" >"$file.sha256"; done`},
	)
}

func labCatalog() catalog.Catalog {
	file := func(name string) catalog.File {
		return catalog.File{URL: mirrorURL + name, Checksums: mirrorURL + name + ".sha256"}
	}
	addons := map[string]catalog.Addon{}
	for _, name := range []string{"cloud-controller", "csi", "flannel", "kured"} {
		addons[name] = catalog.Addon{Version: "stand-in", URL: mirrorURL + "manifests/" + name + ".yaml"}
	}
	var releases []string
	for _, version := range kubernetesVersions {
		releases = append(releases, "v"+version)
	}
	return catalog.Catalog{
		Version: catalog.FormatVersion,
		Distributions: map[string]catalog.Distribution{"kubeadm": {
			Releases: releases,
			Files: map[string]catalog.File{
				"kubeadm":     file("{version}/kubeadm"),
				"kubelet":     file("{version}/kubelet"),
				"kubectl":     file("{version}/kubectl"),
				"containerd":  file("containerd.tar.gz"),
				"runc":        file("runc"),
				"cni-plugins": file("cni-plugins.tgz"),
				"etcd":        file("etcd.tar.gz"),
			},
			EtcdImageTag: etcdTag,
			// Hosts run on the machine's kernel, whatever kubeadm thinks of it.
			IgnorePreflightErrors: []string{"SystemVerification"},
		}},
		Images:     map[string]catalog.Image{DiskImage: {Family: "cloud-init", Disk: new(file(diskFile))}},
		RescueBase: StockImage,
		Addons:     addons,
	}
}
