// Package mirror is the sim's download site: a catalog, and stand-ins for everything that it names.
package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/slipway/slipway/internal/catalog"
)

const catalogPath = "/catalog.yaml"

var architectures = []catalog.Arch{catalog.AMD64, catalog.ARM64}

// Errors of Get.
var (
	ErrOtherHost = errors.New("not the mirror's host")
	ErrNotFound  = errors.New("no such file on the mirror")
)

// Options configure a mirror. The zero value serves stand-ins for everything.
type Options struct {
	// AddonDir is a folder of upstream manifests, named like flannel-v0.28.9.yaml, to serve instead of the stand-ins.
	AddonDir string
}

// File is one download.
type File struct {
	Body []byte
	// Binary marks a distribution's program or archive, whose download takes time.
	Binary bool
	// Location makes the answer a redirect.
	Location string
}

// Mirror is a running download site on a loopback port.
type Mirror struct {
	host    string
	server  *http.Server
	catalog catalog.Catalog

	mu    sync.RWMutex
	files map[string]File // by URL path
}

// Start publishes the files and serves them until Close.
func Start(opts Options) (*Mirror, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the mirror: %w", err)
	}
	m := &Mirror{host: listener.Addr().String(), files: map[string]File{}}
	if err := m.publishAll(opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start the mirror: %w", err), listener.Close())
	}
	m.server = &http.Server{Handler: http.HandlerFunc(m.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = m.server.Serve(listener) }()
	return m, nil
}

func (m *Mirror) publishAll(opts Options) error {
	addons, err := m.publishAddons(opts.AddonDir)
	if err != nil {
		return err
	}
	m.catalog = catalog.Catalog{
		Version:       catalog.FormatVersion,
		Distributions: map[string]catalog.Distribution{"k3s": m.publishK3s(), "kubeadm": m.publishKubeadm()},
		Images:        map[string]catalog.Image{"fedora-coreos": m.publishCoreOS(), OwnImage: m.publishOwnDisk()},
		RescueBase:    "ubuntu-24.04",
		Addons:        addons,
	}
	text, err := yaml.Marshal(m.catalog)
	m.files[catalogPath] = File{Body: text}
	return err
}

// Close stops the site.
func (m *Mirror) Close() error { return m.server.Close() }

// CatalogURL is the value for SLIPWAY_CATALOG.
func (m *Mirror) CatalogURL() string { return m.url(catalogPath) }

// Catalog is what CatalogURL serves.
func (m *Mirror) Catalog() catalog.Catalog { return m.catalog }

// Get returns what the site serves at a URL, without using the network.
func (m *Mirror) Get(rawURL string) (File, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return File{}, err
	}
	if u.Scheme != "http" || u.Host != m.host {
		return File{}, ErrOtherHost
	}
	return m.file(u.Path)
}

// Remove makes the files whose base name matches a glob, such as "k3s" or "*.raw.xz", answer 404.
func (m *Mirror) Remove(pattern string) error {
	return m.change(pattern, func(name string) { delete(m.files, name) })
}

// Corrupt changes the files whose base name matches a glob, and leaves their published checksums as they are.
func (m *Mirror) Corrupt(pattern string) error {
	return m.change(pattern, func(name string) {
		file := m.files[name]
		file.Body = slices.Clone(file.Body)
		file.Body[len(file.Body)/2]++
		m.files[name] = file
	})
}

func (m *Mirror) change(pattern string, apply func(name string)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := false
	for name := range m.files {
		if matched, _ := path.Match(pattern, path.Base(name)); matched {
			apply(name)
			found = true
		}
	}
	if !found {
		return fmt.Errorf("no file on the mirror is named like %q", pattern)
	}
	return nil
}

func (m *Mirror) serve(w http.ResponseWriter, r *http.Request) {
	file, err := m.file(r.URL.Path)
	switch {
	case err != nil:
		http.NotFound(w, r)
	case file.Location != "":
		http.Redirect(w, r, file.Location, http.StatusFound)
	default:
		_, _ = w.Write(file.Body)
	}
}

func (m *Mirror) file(name string) (File, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	file, ok := m.files[name]
	if !ok {
		return File{}, ErrNotFound
	}
	return file, nil
}

func (m *Mirror) url(name string) string { return "http://" + m.host + name }

func hash(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// checksumLine is a line of sha256sum's output.
func checksumLine(name string, body []byte) string {
	return hash(body) + "  " + path.Base(name) + "\n"
}

// must is for encoding into memory, which fails only through a mistake in this package.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
