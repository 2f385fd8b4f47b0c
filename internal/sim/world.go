// Package sim is a simulated world for slipway to run in: the Hetzner Cloud
// API, servers that run its scripts, the Kubernetes clusters that they make,
// a download site and an object storage. It needs no privileges and listens only on loopback.
package sim

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/machine"
	"github.com/slipway/slipway/internal/sim/mirror"
	"github.com/slipway/slipway/internal/sim/s3"
	"github.com/slipway/slipway/internal/sim/session"
	"github.com/slipway/slipway/internal/sim/vnet"
)

const (
	// DefaultProject is the project that every world has, and that its Env leads to.
	DefaultProject = "default"
	// DefaultSpeed is how many times as fast as the real cloud a world runs.
	DefaultSpeed = 20
)

// Options set up a world. The zero value is a world at the default speed.
type Options struct {
	// Speed divides every wait, and hastens the rate limit's refill.
	Speed float64
	// Profile holds the waits at real speed. The zero value is [latency.Default].
	Profile latency.Profile
	// Projects are the names of projects besides the default one.
	Projects []string
	// RateLimit is each project's requests per hour. Zero means Hetzner's 3600.
	RateLimit int
	// AddonDir is a folder of upstream manifests to serve instead of the stand-ins.
	AddonDir string
	// Middleware wraps the API for clients outside the world, to check or count their requests.
	Middleware func(http.Handler) http.Handler
}

// A World is a running simulation. Tests inject faults into its parts, and ask
// them what happened.
type World struct {
	API      *hetzner.API
	Machines *machine.Fleet
	Clusters *kubernetes.Clusters
	Mirror   *mirror.Mirror
	S3       *s3.Server
	// Settings lead to the default project.
	Settings session.Settings

	tokens map[string]string // by project
	undo   []func() error
}

// Start starts a world. Close it when done.
func Start(options Options) (*World, error) {
	options.Speed = cmp.Or(options.Speed, DefaultSpeed)
	options.Profile = cmp.Or(options.Profile, latency.Default())
	w := &World{Settings: session.Settings{Speed: options.Speed}, tokens: map[string]string{}}
	network := vnet.New(w.admits)
	for _, start := range []func(Options, *vnet.Network) error{w.startMirror, w.startStorage, w.startCloud, w.serveAPI, w.startProxy} {
		if err := start(options, network); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

func (w *World) startMirror(options Options, _ *vnet.Network) (err error) {
	if w.Mirror, err = mirror.Start(mirror.Options{AddonDir: options.AddonDir}); err != nil {
		return err
	}
	w.Settings.Catalog = w.Mirror.CatalogURL()
	w.undo = append(w.undo, w.Mirror.Close)
	return nil
}

func (w *World) startStorage(Options, *vnet.Network) (err error) {
	if w.S3, err = s3.Start(); err != nil {
		return err
	}
	w.undo = append(w.undo, w.S3.Close)
	return nil
}

// startCloud closes a circle: the API drives the machines, which run the
// clusters, whose controllers call the API.
func (w *World) startCloud(options Options, network *vnet.Network) (err error) {
	hardware := &hardware{network: network}
	w.API, err = hetzner.New(hetzner.Config{Projects: w.projects(options), Hardware: hardware, Profile: options.Profile, Speed: options.Speed})
	if err != nil {
		return err
	}
	sizeOf, err := w.serverSizes()
	if err != nil {
		return err
	}
	waits := options.Profile.AtSpeed(options.Speed)
	w.Clusters = kubernetes.New(kubernetes.Options{Waits: waits, Speed: options.Speed, Cloud: w.API, SizeOf: sizeOf})
	w.Machines = machine.NewFleet(machine.Config{
		Waits: waits, Speed: options.Speed,
		Network: network, Mirror: w.Mirror, S3Endpoint: w.S3.Endpoint, Clusters: w.Clusters, NextBoot: w.API.NextBoot,
	})
	hardware.Fleet = w.Machines
	w.undo = append(w.undo, func() error {
		w.API.Close()
		w.Machines.Close()
		w.Clusters.Close()
		return nil
	})
	return nil
}

func (w *World) projects(options Options) []hetzner.Project {
	var projects []hetzner.Project
	for _, name := range slices.Concat([]string{DefaultProject}, options.Projects) {
		w.tokens[name] = newToken()
		projects = append(projects, hetzner.Project{Name: name, Tokens: []hetzner.Token{{Secret: w.tokens[name]}}, RateLimit: options.RateLimit})
	}
	w.Settings.Token, w.Settings.ReadOnlyToken = w.tokens[DefaultProject], newToken()
	projects[0].Tokens = append(projects[0].Tokens, hetzner.Token{Secret: w.Settings.ReadOnlyToken, ReadOnly: true})
	return projects
}

// newToken returns 64 letters and digits, as Hetzner's tokens are.
func newToken() string { return (rand.Text() + rand.Text() + rand.Text())[:64] }

func (w *World) serveAPI(options Options, _ *vnet.Network) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("serve the API: %w", err)
	}
	server := &http.Server{Handler: w.API, ReadHeaderTimeout: time.Minute}
	if options.Middleware != nil {
		server.Handler = options.Middleware(w.API)
	}
	go func() { _ = server.Serve(listener) }()
	w.Settings.Endpoint = "http://" + listener.Addr().String() + "/v1"
	w.undo = append(w.undo, server.Close)
	return nil
}

func (w *World) startProxy(_ Options, network *vnet.Network) error {
	proxy, err := network.StartProxy()
	if err != nil {
		return err
	}
	w.Settings.Proxy = proxy.URL()
	w.undo = append(w.undo, proxy.Close)
	return nil
}

func (w *World) admits(source netip.Addr, destination netip.AddrPort) bool {
	return w.API.Admits(hetzner.Packet{Protocol: "tcp", Source: source, Destination: destination.Addr(), Port: destination.Port()})
}

// Env returns the variables that lead slipway into the world, the object storage's as
// SLIPWAY_SIM_S3_*, and each further project's token as SLIPWAY_SIM_TOKEN_<PROJECT>.
func (w *World) Env() []string {
	env := append(w.Settings.Env(),
		"SLIPWAY_SIM_S3_ENDPOINT="+w.S3.Endpoint, "SLIPWAY_SIM_S3_REGION="+w.S3.Region, "SLIPWAY_SIM_S3_BUCKET="+w.S3.Bucket,
		"SLIPWAY_SIM_S3_ACCESS_KEY="+w.S3.AccessKey, "SLIPWAY_SIM_S3_SECRET_KEY="+w.S3.SecretKey)
	for project, token := range w.tokens {
		if project != DefaultProject {
			env = append(env, "SLIPWAY_SIM_TOKEN_"+strings.ToUpper(project)+"="+token)
		}
	}
	return env
}

// Token returns a project's read-write token, or "" if there is no such project.
func (w *World) Token(project string) string { return w.tokens[project] }

// Inventory lists everything in the default project.
func (w *World) Inventory() []hetzner.Resource { return w.API.Inventory(DefaultProject) }

// Close ends the world.
func (w *World) Close() error {
	var errs []error
	for _, undo := range slices.Backward(w.undo) {
		errs = append(errs, undo())
	}
	w.undo = nil
	return errors.Join(errs...)
}
