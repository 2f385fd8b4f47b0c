package parts

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// image is a container image: the base layer, and one layer of its own.
type image struct {
	// names leave out the registry's host, as the lab's registry answers for all.
	names      []string
	files      layer
	entrypoint []string
}

// layer maps paths in an image to the files that fill them.
type layer map[string]string

const libraries = "/usr/lib/x86_64-linux-gnu"

// etcdTag is what kubeadm 1.33 asks for. Debian's etcd is an earlier patch release, and it has no 3.6 for kubeadm 1.34.
const etcdTag = "3.5.21-0"

// kured takes the real one's flags, and reboots nothing.
const kured = "#!/usr/bin/sh\nexec /standin pause\n"

// baseTools are what kube-proxy and the stand-in for flannel run.
var baseTools = []string{
	"/usr/bin/sh", "/usr/bin/sed", "/usr/bin/grep", "/usr/bin/ip", "/usr/sbin/bridge", "/usr/sbin/xtables-nft-multi",
}

// buildRegistry makes every image under the name that kubeadm, containerd or a manifest asks for.
func buildRegistry(w workshop, debian, standin string, releases map[string]string) error {
	base, err := baseLayer(w, filepath.Join(debian, "root"))
	if err != nil {
		return err
	}
	wrapper, err := sources.ReadFile("kube-proxy.sh")
	if err != nil {
		return err
	}
	if err := errors.Join(w.write("kube-proxy.sh", wrapper), w.write("kured.sh", []byte(kured))); err != nil {
		return err
	}
	standIn := func(role string, names ...string) image {
		return image{names, layer{"standin": filepath.Join(standin, "standin")}, []string{"/standin", role}}
	}
	images := []image{
		{names: []string{"kured:v1"}, files: layer{"standin": filepath.Join(standin, "standin"), "usr/bin/kured": w.path("kured.sh")}},
		{names: []string{"etcd:" + etcdTag}, files: layer{
			"usr/local/bin/etcd":    debian + "/programs/usr/bin/etcd",
			"usr/local/bin/etcdctl": debian + "/programs/usr/bin/etcdctl",
		}},
		standIn("pause", "pause:3.8", "pause:3.10", "pause:3.10.1"),
		standIn("dns", "coredns/coredns:v1.12.0", "coredns/coredns:v1.12.1"),
		standIn("flannel", "flannel:v1"),
		standIn("cloud-controller", "cloud-controller:v1"),
		standIn("csi", "csi:v1"),
		standIn("probe", "probe:v1"),
	}
	for release, dir := range releases {
		images = append(images, image{names: []string{"kube-proxy:" + release}, files: layer{
			"usr/local/bin/kube-proxy": w.path("kube-proxy.sh"),
			"usr/libexec/kube-proxy":   dir + "/bin/kube-proxy",
		}})
		for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			images = append(images, image{names: []string{name + ":" + release}, files: layer{"usr/local/bin/" + name: dir + "/bin/" + name}})
		}
	}
	for _, i := range images {
		if err := publish(w, base, i); err != nil {
			return fmt.Errorf("image %s: %w", i.names[0], err)
		}
	}
	return nil
}

var loadedLibrary = regexp.MustCompile(`(/\S+) \(0x`)

// baseLayer takes the tools, the libraries they load and those that Kubernetes's programs load from a Debian system.
func baseLayer(w workshop, root string) (layer, error) {
	linked, err := exec.CommandContext(w.ctx, "chroot", append([]string{root, "ldd"}, baseTools...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("list the libraries of %s: %w", baseTools, err)
	}
	paths := append([]string{libraries + "/libresolv.so.2", libraries + "/libpthread.so.0", libraries + "/libdl.so.2", libraries + "/libm.so.6"}, baseTools...)
	for _, match := range loadedLibrary.FindAllSubmatch(linked, -1) {
		paths = append(paths, string(match[1]))
	}
	extensions, err := filepath.Glob(root + libraries + "/xtables/*.so")
	if err != nil {
		return nil, err
	}
	for _, extension := range extensions {
		paths = append(paths, strings.TrimPrefix(extension, root))
	}
	base := layer{}
	for _, path := range paths {
		base[path[1:]] = root + path
	}
	for _, name := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"} {
		base["usr/sbin/"+name] = root + "/usr/sbin/xtables-nft-multi"
	}
	return base, nil
}
