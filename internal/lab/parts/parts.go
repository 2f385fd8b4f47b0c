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
	// ProbeImage is for tests' pods: `serve TEXT` answers on port 8080, `get URL` prints an answer,
	// and `call URL` asks over and over, and tells on port 8080 how that has gone.
	ProbeImage = "lab.invalid/probe:v1"

	// Releases 4.12 to 4.20 keep a processor busy while they are idle.
	seaweedFS = "seaweedfs=4.09"
)

// kubernetesVersions are newest first, as a catalog lists them.
var kubernetesVersions = []string{"1.34.3", "1.33.4"}

// sources are the recipes and their ingredients. A part is built again when one that it names changes.
//
//go:embed *.go standin/*.go manifests all:system kube-proxy.sh
var sources embed.FS

// Parts are folders in the cache.
type Parts struct {
	Cache, Disks, Mirror, Registry string
	// Programs are the files that a lab's command gets on its path: kubectl, and weed, which is an S3 server.
	Programs []string
}

// StockDisk is the raw disk of [StockImage].
func (p Parts) StockDisk() string { return filepath.Join(p.Disks, StockImage+".raw") }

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
	var kubernetes []*part
	releases := map[string]string{}
	for _, version := range kubernetesVersions {
		release := c.start(ctx, fromConda("kubernetes", "kubernetes-server="+version, "kubernetes-node="+version, "kubernetes-client="+version))
		kubernetes, releases["v"+version] = append(kubernetes, release), release.dir
	}
	s3 := c.start(ctx, fromConda("s3", seaweedFS))
	standin := c.start(ctx, recipe{name: "standin", sources: []string{"standin"}, build: buildStandin})
	disks := c.start(ctx, recipe{name: "disks", sources: []string{"disks.go", "system"}, needs: []*part{debian},
		build: func(w workshop) error { return buildDisks(w, debian.dir) }})
	mirror := c.start(ctx, recipe{name: "mirror", sources: []string{"mirror.go", "manifests"}, needs: append([]*part{debian, disks}, kubernetes...),
		build: func(w workshop) error { return buildMirror(w, debian.dir, disks.dir, releases) }})
	registry := c.start(ctx, recipe{name: "registry", sources: []string{"images.go", "registry.go", "kube-proxy.sh"}, needs: append([]*part{debian, standin}, kubernetes...),
		build: func(w workshop) error { return buildRegistry(w, debian.dir, standin.dir, releases) }})

	return Parts{
		Cache: c.dir, Disks: disks.dir, Mirror: mirror.dir, Registry: registry.dir,
		Programs: []string{kubernetes[0].dir + "/bin/kubectl", s3.dir + "/bin/weed"},
	}, c.builds.Wait()
}

// fromConda keeps only the packages' programs, in bin: they run on the C library of the system they land in.
func fromConda(name string, packages ...string) recipe {
	return recipe{name: name, version: fmt.Sprint(packages), build: func(w workshop) error {
		create := []string{"micromamba", "create", "--quiet", "--yes", "--prefix", w.path("conda"), "--override-channels", "--channel", "conda-forge"}
		return w.run(append(create, packages...), []string{"mv", "conda/bin", "bin"}, []string{"rm", "-rf", "conda"})
	}}
}

func buildStandin(w workshop) error {
	if err := w.unpack("standin", "source"); err != nil {
		return err
	}
	if err := w.write("source/go.mod", []byte("module standin\n\ngo 1.27\n")); err != nil {
		return err
	}
	return w.run([]string{"env", "CGO_ENABLED=0", "GOWORK=off", "go", "build", "-C", "source", "-buildvcs=false", "-ldflags=-s", "-o", "../standin"})
}
