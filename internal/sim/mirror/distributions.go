package mirror

import (
	"archive/tar"
	"bytes"
	"fmt"
	"path"
	"strings"

	"github.com/slipway/slipway/internal/catalog"
)

// Each distribution has its default, an older patch of it and the minors before it.
var (
	k3sReleases     = []string{"v1.36.3+k3s1", "v1.36.2+k3s1", "v1.35.7+k3s1", "v1.34.9+k3s1"}
	kubeadmReleases = []string{"v1.36.4", "v1.36.3", "v1.35.7", "v1.33.4"}
)

const (
	containerdVersion = "2.3.4"
	runcVersion       = "v1.4.3"
	cniVersion        = "v1.9.1"
	etcdVersion       = "v3.6.14"
)

func (m *Mirror) publishK3s() catalog.Distribution {
	names := map[catalog.Arch]string{catalog.AMD64: "k3s", catalog.ARM64: "k3s-arm64"}
	for _, release := range k3sReleases {
		for arch, name := range names {
			dir, body := "/k3s/"+release+"/", Binary{"k3s", release, arch}.Bytes()
			m.files[dir+name] = File{Body: body, Binary: true}
			// The real list also names files whose names begin like the binary's.
			list := checksumLine("k3s-airgap-images-"+string(arch)+".tar", nil) + checksumLine(name, body)
			m.files[dir+"sha256sum-"+string(arch)+".txt"] = File{Body: []byte(list)}
		}
	}
	dir := m.url("/k3s/{version}/")
	return catalog.Distribution{Releases: k3sReleases, ReleaseSuffix: "+k3s1", Channels: m.publishK3sChannels(), Files: map[string]catalog.File{"k3s": {
		URL:       dir + "k3s-{arch}",
		ArchURLs:  map[catalog.Arch]string{catalog.AMD64: dir + "k3s"},
		Checksums: dir + "sha256sum-{arch}.txt",
	}}}
}

func (m *Mirror) publishKubeadm() catalog.Distribution {
	containerd := "/containerd/containerd-" + containerdVersion + "-linux-{arch}.tar.gz"
	cni := "/cni/cni-plugins-linux-{arch}-" + cniVersion + ".tgz"
	return catalog.Distribution{Releases: kubeadmReleases, Channels: m.publishKubeadmChannels(), Files: map[string]catalog.File{
		"kubeadm":     m.publishKubernetesBinary("kubeadm"),
		"kubelet":     m.publishKubernetesBinary("kubelet"),
		"kubectl":     m.publishKubernetesBinary("kubectl"),
		"runc":        m.publishRunc(),
		"etcd":        m.publishEtcd(),
		"containerd":  m.publishArchive(containerd, ".sha256sum", containerdVersion, "bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"),
		"cni-plugins": m.publishArchive(cni, ".sha256", cniVersion, "./bridge", "./host-local", "./loopback", "./portmap"),
	}}
}

func (m *Mirror) publishKubernetesBinary(program string) catalog.File {
	template := "/kubernetes/{version}/bin/linux/{arch}/" + program
	for _, release := range kubeadmReleases {
		for _, arch := range architectures {
			name, body := strings.Replace(forArch(template, arch), "{version}", release, 1), Binary{program, release, arch}.Bytes()
			m.files[name] = File{Body: body, Binary: true}
			m.files[name+".sha256"] = File{Body: []byte(hash(body))}
		}
	}
	return catalog.File{URL: m.url(template), Checksums: m.url(template + ".sha256")}
}

func (m *Mirror) publishRunc() catalog.File {
	const template, checksums = "/runc/runc.{arch}", "/runc/runc.sha256sum"
	var list string
	for _, arch := range architectures {
		name, body := forArch(template, arch), Binary{"runc", runcVersion, arch}.Bytes()
		m.files[name] = File{Body: body, Binary: true}
		list += checksumLine(name, body)
	}
	// runc signs its list in the clear.
	m.files[checksums] = File{Body: fmt.Appendf(nil, "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n%s"+
		"-----BEGIN PGP SIGNATURE-----\n\nc3RhbmQtaW4=\n-----END PGP SIGNATURE-----\n", list)}
	return catalog.File{URL: m.url(template), Checksums: m.url(checksums)}
}

// publishEtcd has one list of checksums, and a folder in each archive that is named like the archive.
func (m *Mirror) publishEtcd() catalog.File {
	const folder, checksums = "etcd-" + etcdVersion + "-linux-{arch}", "/etcd/SHA256SUMS"
	const template = "/etcd/" + folder + ".tar.gz"
	var list string
	for _, arch := range architectures {
		dir := forArch(folder, arch)
		name, body := forArch(template, arch), archiveOf(etcdVersion, arch, dir+"/etcd", dir+"/etcdctl", dir+"/etcdutl")
		m.files[name] = File{Body: body, Binary: true}
		list += checksumLine(name, body)
	}
	m.files[checksums] = File{Body: []byte(list)}
	return catalog.File{URL: m.url(template), Checksums: m.url(checksums)}
}

func (m *Mirror) publishArchive(template, checksumSuffix, version string, members ...string) catalog.File {
	for _, arch := range architectures {
		name, body := forArch(template, arch), archiveOf(version, arch, members...)
		m.files[name] = File{Body: body, Binary: true}
		m.files[name+checksumSuffix] = File{Body: []byte(checksumLine(name, body))}
	}
	return catalog.File{URL: m.url(template), Checksums: m.url(template + checksumSuffix)}
}

// archiveOf packs programs that share a folder.
func archiveOf(version string, arch catalog.Arch, members ...string) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must(w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path.Dir(members[0]) + "/", Mode: 0o755}))
	for _, member := range members {
		body := Binary{path.Base(member), version, arch}.Bytes()
		must(w.WriteHeader(&tar.Header{Name: member, Mode: 0o755, Size: int64(len(body))}))
		_, err := w.Write(body)
		must(err)
	}
	must(w.Close())
	return encode(archive.Bytes(), Gzip)
}

func forArch(template string, arch catalog.Arch) string {
	return strings.ReplaceAll(template, "{arch}", string(arch))
}
