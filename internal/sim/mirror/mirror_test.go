package mirror_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/sim/mirror"
)

func start(t *testing.T, opts mirror.Options) (*mirror.Mirror, catalog.Catalog) {
	m, err := mirror.Start(opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	served, err := catalog.Load(t.Context(), m.CatalogURL())
	require.NoError(t, err)
	return m, served
}

func hashAt(t *testing.T, url string) string {
	resp, err := http.Get(url)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	require.Equal(t, http.StatusOK, resp.StatusCode, url)
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return fmt.Sprintf("%x", sha256.Sum256(body))
}

func TestCatalogCoversTheBuiltInOne(t *testing.T) {
	_, served := start(t, mirror.Options{})
	builtIn, err := catalog.Load(t.Context(), "")
	require.NoError(t, err)

	for name, want := range builtIn.Distributions {
		got := served.Distributions[name]
		require.Subset(t, got.Releases, want.Releases)
		require.Equal(t, want.Releases[0], got.Releases[0])
		require.Equal(t, slices.Sorted(maps.Keys(want.Files)), slices.Sorted(maps.Keys(got.Files)))
	}
	for name, want := range builtIn.Images {
		require.Equal(t, want.Family, served.Images[name].Family, name)
	}
	for name, want := range builtIn.Addons {
		require.Equal(t, want.Version, served.Addons[name].Version, name)
	}
	require.Equal(t, builtIn.RescueBase, served.RescueBase)
}

func TestEveryDownloadMatchesItsChecksum(t *testing.T) {
	m, served := start(t, mirror.Options{})
	check := func(d catalog.Download, err error) {
		require.NoError(t, err)
		require.Equal(t, d.SHA256, hashAt(t, d.URL), d.URL)
	}
	for _, arch := range []catalog.Arch{catalog.AMD64, catalog.ARM64} {
		for _, distribution := range served.Distributions {
			for _, release := range distribution.Releases {
				for _, file := range distribution.Files {
					check(file.Resolve(t.Context(), release, arch))
				}
			}
		}
		for _, image := range served.Images {
			check(image.Resolve(t.Context(), arch))
		}
		check(m.OwnDisk(arch, mirror.Qcow2), nil)
	}
	check(served.Addons["csi"].Download(), nil)
}

func TestFaults(t *testing.T) {
	m, served := start(t, mirror.Options{})
	k3s := served.Distributions["k3s"]

	require.NoError(t, m.Corrupt("k3s"))
	d, err := k3s.Files["k3s"].Resolve(t.Context(), k3s.Releases[0], catalog.AMD64)
	require.NoError(t, err)
	require.NotEqual(t, d.SHA256, hashAt(t, d.URL))

	require.NoError(t, m.Remove("k3s"))
	require.ErrorContains(t, catalog.Probe(t.Context(), d.URL), "404")
	require.ErrorContains(t, m.Remove("k3s"), "no file")
}

func TestUpstreamManifestsMatchTheBuiltInPins(t *testing.T) {
	const dir = "../../../../shared/data/addons"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("no upstream manifests:", err)
	}
	_, served := start(t, mirror.Options{AddonDir: dir})
	builtIn, err := catalog.Load(t.Context(), "")
	require.NoError(t, err)
	for _, name := range []string{"csi", "flannel"} {
		require.Equal(t, builtIn.Addons[name].SHA256, hashAt(t, served.Addons[name].Download().URL), name)
	}
}

func TestChannelsNameTheNewestRelease(t *testing.T) {
	m, served := start(t, mirror.Options{})
	get := func(distribution, channel string) mirror.File {
		file, err := m.Get(strings.Replace(served.Distributions[distribution].Channels[channel], "{minor}", "1.35", 1))
		require.NoError(t, err)
		return file
	}
	require.Regexp(t, `/releases/tag/v1.36.3\+k3s1$`, get("k3s", "stable").Location)
	require.Regexp(t, `/releases/tag/v1.35.7\+k3s1$`, get("k3s", "minor").Location)
	require.Equal(t, "v1.36.4", string(get("kubeadm", "latest").Body))
	require.Equal(t, "v1.35.7", string(get("kubeadm", "minor").Body))
}
