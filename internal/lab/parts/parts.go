// Package parts builds what the lab boots and serves: disks, a mirror and a registry.
// Every program in them comes from Debian, from conda-forge or from the standin folder.
package parts

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	// Address is where a lab serves its parts and the Hetzner API. The files in system and manifests name it too.
	Address = "192.0.2.1"
	// StockImage is the one Hetzner image that the lab has.
	StockImage = "debian-13"
	// DiskImage is the catalog's image for the rescue install. A host that booted it has that in its OS's name.
	DiskImage = "lab-disk"
	// ProbeImage is for tests' pods: `serve TEXT` answers on port 8080, and `get URL` prints an answer.
	ProbeImage = "lab.invalid/probe:v1"

	kubernetesVersion = "1.33.4"
)

// sources are the recipes and their ingredients. A part is built again when one that it names changes.
//
//go:embed *.go standin/*.go manifests all:system kube-proxy.sh
var sources embed.FS

// Parts are folders in the cache.
type Parts struct {
	Cache                               string
	Kubernetes, Disks, Mirror, Registry string
}

// StockDisk is the raw disk of [StockImage].
func (p Parts) StockDisk() string { return filepath.Join(p.Disks, StockImage+".raw") }

// Kubectl is the real kubectl.
func (p Parts) Kubectl() string { return filepath.Join(p.Kubernetes, "bin", "kubectl") }

// Build returns the parts, having made those that the user's cache lacks. It tells progress which.
func Build(ctx context.Context, progress io.Writer) (Parts, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return Parts{}, err
	}
	c := &cache{dir: filepath.Join(base, "slipway-lab"), progress: progress}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return Parts{}, err
	}
	lock := flock.New(filepath.Join(c.dir, "lock"))
	defer func() { _ = lock.Close() }()
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return Parts{}, fmt.Errorf("wait for another lab's build: %w", err)
	}

	debian := c.start(ctx, recipe{name: "debian", sources: []string{"debian.go"}, build: buildDebian})
	kubernetes := c.start(ctx, recipe{name: "kubernetes", version: kubernetesVersion, build: buildKubernetes})
	standin := c.start(ctx, recipe{name: "standin", sources: []string{"standin"}, build: buildStandin})
	disks := c.start(ctx, recipe{name: "disks", sources: []string{"disks.go", "system"}, needs: []*part{debian},
		build: func(w workshop) error { return buildDisks(w, debian.dir) }})
	mirror := c.start(ctx, recipe{name: "mirror", sources: []string{"mirror.go", "manifests"}, needs: []*part{debian, kubernetes, disks},
		build: func(w workshop) error { return buildMirror(w, debian.dir, kubernetes.dir, disks.dir) }})
	registry := c.start(ctx, recipe{name: "registry", sources: []string{"images.go", "registry.go", "kube-proxy.sh"}, needs: []*part{debian, kubernetes, standin},
		build: func(w workshop) error { return buildRegistry(w, debian.dir, kubernetes.dir, standin.dir) }})

	return Parts{Cache: c.dir, Kubernetes: kubernetes.dir, Disks: disks.dir, Mirror: mirror.dir, Registry: registry.dir}, c.builds.Wait()
}

func buildKubernetes(w workshop) error {
	command := []string{"micromamba", "create", "--quiet", "--yes", "--prefix", w.path("conda"), "--override-channels", "--channel", "conda-forge"}
	for _, role := range []string{"server", "node", "client"} {
		command = append(command, "kubernetes-"+role+"="+kubernetesVersion)
	}
	// Only the programs are kept: they run on the C library of the system they land in.
	return w.run(command, []string{"mv", "conda/bin", "bin"}, []string{"rm", "-rf", "conda"})
}

func buildStandin(w workshop) error {
	if err := w.unpack("standin", "source"); err != nil {
		return err
	}
	if err := w.write("source/go.mod", []byte("module standin\n\ngo 1.26\n")); err != nil {
		return err
	}
	return w.run([]string{"env", "CGO_ENABLED=0", "GOWORK=off", "go", "build", "-C", "source", "-buildvcs=false", "-ldflags=-s", "-o", "../standin"})
}
