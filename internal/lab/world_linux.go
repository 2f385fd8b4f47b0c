package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/internal/lab/network"
	"github.com/slipway/slipway/internal/lab/parts"
	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/session"
)

// These folders are in the lab's own /run.
const (
	binDir  = "/run/lab/bin"
	tempDir = "/run/lab/tmp"
)

// playWorld takes nothing down: the hosts and the network go with the namespaces.
func playWorld(s setup) (int, error) {
	wiring, err := network.New(netip.MustParseAddr(parts.Address))
	if err != nil {
		return 0, err
	}
	settings := session.Settings{
		Token: newToken(), ReadOnlyToken: newToken(),
		Endpoint: "http://" + parts.Address + "/v1", Catalog: parts.CatalogURL,
		// Real hosts need real deadlines, however short the API's waits.
		Speed: 1,
	}
	machines := &hardware{parts: s.Parts, cgroup: s.Cgroup, network: wiring, servers: map[int64]*server{}}
	api, err := newAPI(s.Options, settings, machines)
	if err != nil {
		return 0, err
	}
	machines.cloud = api
	if err := errors.Join(network.Filter(api.Admits), serve(api, s.Parts), furnish(s.Parts)); err != nil {
		return 0, err
	}
	return session.Run(context.Background(), settings.Env(), s.Command)
}

// newToken returns 64 characters, as long as Hetzner's tokens.
func newToken() string { return strings.Repeat(rand.Text(), 3)[:64] }

func newAPI(options Options, settings session.Settings, machines hetzner.Hardware) (*hetzner.API, error) {
	faults, err := options.faults()
	if err != nil {
		return nil, err
	}
	api, err := hetzner.New(hetzner.Config{
		Projects: []hetzner.Project{{Name: "default", Tokens: []hetzner.Token{{Secret: settings.Token}, {Secret: settings.ReadOnlyToken, ReadOnly: true}}}},
		Hardware: machines, PublicIPv4: network.PublicRange,
		// Only the waits are hastened: health checks and the rate limit meet real hosts, in real time.
		Profile: options.Profile.AtSpeed(cmp.Or(options.Speed, 1)),
	})
	if err != nil {
		return nil, err
	}
	for _, fault := range faults {
		if _, err := api.Inject(fault); err != nil {
			return nil, err
		}
	}
	return api, nil
}

func serve(api http.Handler, p parts.Parts) error {
	listener, err := net.Listen("tcp", parts.Address+":80")
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/", api)
	p.Serve(mux)
	go func() { log.Fatal(http.Serve(listener, mux)) }()
	return nil
}

// furnish gives the command its programs, and a place for temporary files that goes with the lab.
func furnish(p parts.Parts) error {
	err := os.MkdirAll(binDir, 0o755)
	for _, program := range p.Programs {
		err = errors.Join(err, os.Symlink(program, filepath.Join(binDir, filepath.Base(program))))
	}
	return errors.Join(err,
		os.Setenv("PATH", binDir+":"+os.Getenv("PATH")),
		os.Setenv("KUBECACHEDIR", filepath.Join(tempDir, "kubectl")),
		os.MkdirAll(tempDir, 0o755), os.Setenv("TMPDIR", tempDir))
}
