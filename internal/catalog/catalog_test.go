package catalog_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/fault"
)

func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// serve answers with the files, and /status/N with that status.
func serve(t *testing.T, files map[string]string) *httptest.Server {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/status/")); err == nil {
			w.WriteHeader(status)
		} else if body, ok := files[r.URL.Path]; ok {
			_, _ = io.WriteString(w, body)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(site.Close)
	return site
}

func isPermanent(err error) bool {
	_, permanent := fault.From(err)
	return permanent
}

func load(t *testing.T, text string) (catalog.Catalog, error) {
	path := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return catalog.Load(t.Context(), path)
}

func editedBuiltIn(t *testing.T, pairs ...string) string {
	text, err := os.ReadFile("catalog.yaml")
	require.NoError(t, err)
	edited := strings.NewReplacer(pairs...).Replace(string(text))
	require.Equal(t, len(pairs) == 0, edited == string(text), "the edit must apply: %q", pairs)
	return edited
}

func TestCatalogsAsPeopleSaveThem(t *testing.T) {
	want, err := catalog.Load(t.Context(), "")
	require.NoError(t, err)
	plain, pin := editedBuiltIn(t), want.Addons["csi"].SHA256
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":              editedBuiltIn(t, "\n", "\r\n"),
		"BOM":               "\uFEFF" + plain,
		"UTF-16":            utf16,
		"document markers":  "---\n" + plain + "...\n",
		"upper-case family": editedBuiltIn(t, "ignition", "Ignition"),
		"upper-case hash":   editedBuiltIn(t, pin, strings.ToUpper(pin)),
	} {
		got, err := load(t, text)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
	served, err := catalog.Load(t.Context(), serve(t, map[string]string{"/c": plain}).URL+"/c")
	require.NoError(t, err)
	require.Equal(t, want, served)
}

func TestAVersionStaysAsWritten(t *testing.T) {
	c, err := load(t, "version: 1\naddons:\n  a:\n    version: 1.30 # pinned\n    url: https://example.com/{version}\n")
	require.NoError(t, err)
	require.Equal(t, "https://example.com/1.30", c.Addons["a"].Download().URL)
}

func TestBadCatalogs(t *testing.T) {
	for want, text := range map[string]string{
		"the file is empty":           "",
		"a no-break space":            editedBuiltIn(t, "version: 1", "version:\u00a01"),
		"format version is 2":         "version: 2",
		"a second document":           "version: 1\n---\nversion: 1\n",
		`unknown field "checksum"`:    editedBuiltIn(t, "checksums:", "checksum:"),
		`unknown field "sha"`:         editedBuiltIn(t, "sha256:", "sha:"),
		"k3s.releases: needs":         "version: 1\ndistributions: {k3s: {releases: []}}",
		"not a full release name":     editedBuiltIn(t, "releases: [v", "releases: ["),
		`"x86" is neither`:            editedBuiltIn(t, "amd64:", "x86:"),
		"kubelet.url: must be an":     editedBuiltIn(t, "https://dl.", "dl."),
		"placeholder that is not one": editedBuiltIn(t, "{arch}", "{ARCH}"),
		"cloud-init or ignition":      editedBuiltIn(t, "ignition", "coreos"),
		"either a stream or a disk":   "version: 1\nimages: {own: {family: ignition}}",
		"csi.sha256: must be 64":      editedBuiltIn(t, "sha256: ", "sha256: ../"),
		"csi.version: is required":    "version: 1\naddons: {csi: {url: 'https://example.com/{version}'}}",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, want)
		require.True(t, isPermanent(err), want)
	}
}

func TestRelease(t *testing.T) {
	k3s := catalog.Distribution{Releases: []string{"v1.36.30+k3s1", "v1.36.3+k3s2", "v1.35.7+k3s1"}, ReleaseSuffix: "+k3s1"}
	for version, want := range map[string]string{
		"": "v1.36.30+k3s1", "1.36": "v1.36.30+k3s1", "1.35": "v1.35.7+k3s1",
		"1.36.3": "v1.36.3+k3s2", "1.36.3+k3s1": "v1.36.3+k3s1", "1.34.1": "v1.34.1+k3s1",
	} {
		got, err := k3s.Release(t.Context(), version)
		require.NoError(t, err)
		require.Equal(t, want, got, version)
	}
	_, err := k3s.Release(t.Context(), "1.3")
	require.ErrorContains(t, err, "no release of Kubernetes 1.3, only v1.36.30+k3s1")
}

func TestChecksumsAsPublishersWriteThem(t *testing.T) {
	sum, other := hash("wanted"), hash("other")
	for list, found := range map[string]bool{
		sum:                           true,
		strings.ToUpper(sum) + "\r\n": true,
		sum + "  -\n":                 true,
		other + "  tool-v1+2-arm64.tar\n\n" + sum + " *dist/tool-v1+2-arm64\n": true,
		other + "  tool-v1+2-amd64\n":                                          false,
		"<html>Log in</html>":                                                  false,
	} {
		site := serve(t, map[string]string{"/v1+2/sums": list}).URL
		file := catalog.File{URL: site + "/tool-{version}-{arch}?key=a/b", Checksums: site + "/{version}/sums"}
		got, err := file.Resolve(t.Context(), "v1+2", catalog.ARM64)
		if found {
			require.NoError(t, err, list)
			require.Equal(t, catalog.Download{URL: site + "/tool-v1%2B2-arm64?key=a/b", SHA256: sum}, got)
		} else {
			require.ErrorContains(t, err, "has no SHA-256 for tool-v1+2-arm64")
		}
	}
}

func TestImageFromAStream(t *testing.T) {
	const stream = `{"architectures":{"aarch64":{"artifacts":{"hetzner":{"formats":{"raw.xz":{"disk":{"location":"https://example.com/a","sha256":%q}}}}}}}}`
	image := catalog.Image{Stream: serve(t, map[string]string{"/s": fmt.Sprintf(stream, hash("disk"))}).URL + "/s"}
	got, err := image.Resolve(t.Context(), catalog.ARM64)
	require.NoError(t, err)
	require.Equal(t, catalog.Download{URL: "https://example.com/a", SHA256: hash("disk")}, got)
	_, err = image.Resolve(t.Context(), catalog.AMD64)
	require.ErrorContains(t, err, "no Hetzner disk for amd64")
}

func TestOnlyPassingFailuresAreRetried(t *testing.T) {
	site := serve(t, nil)
	for status, permanent := range map[int]bool{403: true, 404: true, 408: false, 429: false, 503: false} {
		err := catalog.Probe(t.Context(), fmt.Sprint(site.URL, "/status/", status))
		require.ErrorContains(t, err, strconv.Itoa(status))
		require.Equal(t, permanent, isPermanent(err), status)
	}
}

func TestCacheServesOnlyWhatMatchesItsHash(t *testing.T) {
	site, cache := serve(t, map[string]string{"/m": "manifest"}), catalog.Cache{Dir: filepath.Join(t.TempDir(), "new")}
	fetch := func(pin string) {
		t.Helper()
		body, sum, err := cache.Fetch(t.Context(), catalog.Download{URL: site.URL + "/m", SHA256: pin})
		require.NoError(t, err)
		require.Equal(t, []string{"manifest", hash("manifest")}, []string{string(body), sum})
	}
	_, _, err := cache.Fetch(t.Context(), catalog.Download{URL: site.URL + "/m", SHA256: hash("other")})
	require.True(t, isPermanent(err))

	fetch("")
	require.NoError(t, os.WriteFile(filepath.Join(cache.Dir, hash("manifest")), []byte("torn"), 0o600))
	fetch(hash("manifest"))
	site.Close()
	fetch(hash("manifest"))
}

func TestChannelsAsPublishersAnswer(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/stable":
			http.Redirect(w, r, "/releases/tag/v1.36.3%2Bk3s1", http.StatusFound)
		case "/stable-1.35.txt":
			http.Redirect(w, r, "/cdn/stable-1.35.txt", http.StatusFound)
		case "/cdn/stable-1.35.txt", "/stable-1.34.txt":
			_, _ = io.WriteString(w, "v1.35.7\r\n")
		case "/latest":
			_, _ = io.WriteString(w, "<html>Log in</html>")
		default:
			http.NotFound(w, r)
		}
	}))
	defer site.Close()
	d := catalog.Distribution{Channels: map[string]string{"stable": site.URL + "/stable", "latest": site.URL + "/latest", "minor": site.URL + "/stable-{minor}.txt"}}
	for of, want := range map[string]string{"stable": "v1.36.3+k3s1", "1.35": "v1.35.7", "1.34": "", "1.99": "", "latest": ""} {
		got, err := d.Newest(t.Context(), of)
		require.Equal(t, want, got, of)
		require.Equal(t, want == "", isPermanent(err), of)
	}
}

func TestReleasesAreOrderedByNumber(t *testing.T) {
	ordered := []string{"1.9", "v1.35.9+k3s1", "v1.35.10+k3s1", "v1.35.10+k3s2", "v1.35.10+k3s10", "v1.36.0"}
	for i, a := range ordered {
		for j, b := range ordered {
			require.Equal(t, cmp.Compare(i, j), catalog.Compare(a, b), "%s and %s", a, b)
		}
	}
}
