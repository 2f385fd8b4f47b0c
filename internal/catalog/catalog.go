// Package catalog holds versions, URLs and checksums as data, and fetches what they name.
package catalog

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/slipway/slipway/internal/fault"
)

// FormatVersion is the catalog format that this release reads.
const FormatVersion = 1

//go:embed catalog.yaml
var builtIn []byte

// Arch is a CPU architecture, spelt as Go and Kubernetes spell it.
type Arch string

// The architectures that Hetzner sells.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// Catalog names everything that slipway or its nodes download.
type Catalog struct {
	Version       int                     `json:"version"`
	Distributions map[string]Distribution `json:"distributions"`
	// Images are the disk images that os.image can name.
	Images map[string]Image `json:"images,omitempty"`
	// RescueBase is the Hetzner image that a server is ordered with when its disk will be overwritten.
	RescueBase string           `json:"rescueBase"`
	Addons     map[string]Addon `json:"addons"`
}

// Distribution lists the releases of one Kubernetes distribution and the files that make one up.
type Distribution struct {
	// Releases are full release names, newest first. The first is the default.
	Releases []string `json:"releases"`
	// ReleaseSuffix turns a Kubernetes version that is not listed into a release name.
	ReleaseSuffix string `json:"releaseSuffix,omitempty"`
	// Channels are URLs that name the newest release: stable, latest, and minor, which holds {minor}.
	// Without them, the newest is the first of Releases that fits.
	Channels map[string]string `json:"channels,omitempty"`
	// Files are keyed by the names that the distribution's installer asks for.
	Files map[string]File `json:"files"`
	// IgnorePreflightErrors names the installer's own host checks that may fail.
	IgnorePreflightErrors []string `json:"ignorePreflightErrors,omitempty"`
	// EtcdImageTag holds kubeadm's etcd at one version, whatever Kubernetes is upgraded to.
	EtcdImageTag string `json:"etcdImageTag,omitempty"`
}

// File is a download for a node. Its URLs may hold {version} and {arch}.
type File struct {
	URL string `json:"url"`
	// ArchURLs replaces URL for the architectures whose file is named irregularly.
	ArchURLs map[Arch]string `json:"archURLs,omitempty"`
	// Checksums is the URL of the publisher's SHA-256: a hash alone, or sha256sum's output.
	Checksums string `json:"checksums"`
}

// Image is a disk image that the rescue system writes. It has a Stream or a Disk.
type Image struct {
	// Family is how the image takes its first-boot settings: cloud-init or ignition.
	Family string `json:"family"`
	// Stream is the URL of Fedora CoreOS stream metadata.
	Stream string `json:"stream,omitempty"`
	Disk   *File  `json:"disk,omitempty"`
}

// Addon is a Kubernetes manifest.
type Addon struct {
	Version string `json:"version"`
	// URL may hold {version}.
	URL string `json:"url"`
	// SHA256 pins the manifest. Without it, the first hash seen is recorded with the cluster.
	SHA256 string `json:"sha256,omitempty"`
	// NewestKubernetes is the last minor that the addon supports, as in v1.36. Empty means any.
	NewestKubernetes string `json:"newestKubernetes,omitempty"`
}

// Load reads the catalog at a path or URL, or the built-in one if location is empty.
func Load(ctx context.Context, location string) (Catalog, error) {
	text := builtIn
	if location != "" {
		var err error
		if text, err = read(ctx, location); err != nil {
			return Catalog{}, fmt.Errorf("read the catalog: %w", err)
		}
	}
	c, err := parse(text)
	if err != nil {
		return Catalog{}, fault.Permanentf("Correct the catalog that SLIPWAY_CATALOG names, or unset it to use the built-in one.",
			"catalog %s: %w", location, err)
	}
	return c, nil
}
