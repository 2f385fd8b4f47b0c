package hetzner_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/sim/balancer"
	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/hetzner/conformance"
)

// world is an API with two projects, its hardware, and a client for the project "main".
type world struct {
	*testing.T
	*hcloud.Client
	ctx      context.Context
	api      *hetzner.API
	url      string
	hardware *hardware
}

// newWorld checks all traffic against the OpenAPI document, where that is present:
// every answer must conform, and so must every request that the API accepts.
func newWorld(t *testing.T, options ...func(*hetzner.Config)) *world {
	t.Parallel()
	w := &world{T: t, ctx: t.Context(), hardware: &hardware{states: map[int64]string{}, listeners: map[netip.AddrPort]string{}}}
	config := hetzner.Config{Hardware: w.hardware, Speed: 100, Projects: []hetzner.Project{
		{Name: "main", Tokens: []hetzner.Token{{Secret: "main"}, {Secret: "reader", ReadOnly: true}}},
		{Name: "other", Tokens: []hetzner.Token{{Secret: "other"}}},
	}}
	for _, option := range options {
		option(&config)
	}
	w.api = must(hetzner.New(config))
	w.hardware.cloud = w.api
	var handler http.Handler = w.api
	if checker, err := conformance.Load("../../../../shared/data/hcloud-openapi.json"); !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
		handler = checker.Wrap(handler, func(v conformance.Violation) {
			if v.InAnswer || v.Status < http.StatusBadRequest {
				t.Error(v)
			}
		})
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Cleanup(w.api.Close)
	w.url = server.URL + "/v1"
	w.Client = w.client("main")
	return w
}

func (w *world) client(token string) *hcloud.Client {
	return hcloud.NewClient(hcloud.WithEndpoint(w.url), hcloud.WithToken(token), hcloud.WithRetryOpts(hcloud.RetryOpts{}),
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(2 * time.Millisecond)}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// got and code take the three results of an hcloud-go call.
func got[T any](value T, _ *hcloud.Response, err error) T { return must(value, err) }

func code[T any](_ T, response *hcloud.Response, err error) string { return deleteCode(response, err) }

func deleteCode(_ *hcloud.Response, err error) string {
	if refused, ok := errors.AsType[hcloud.Error](err); ok {
		return string(refused.Code)
	}
	return fmt.Sprint(err)
}

const accepted = "<nil>"

// send makes a request that hcloud-go would not, and returns the error's code and message.
func (w *world) send(method, path, body string) string {
	request := must(http.NewRequestWithContext(w.ctx, method, w.url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer main")
	request.Header.Set("Content-Type", "application/json")
	response := must(http.DefaultClient.Do(request))
	defer func() { _ = response.Body.Close() }()
	var answer struct {
		Error struct{ Code, Message string }
	}
	require.NoError(w, json.NewDecoder(response.Body).Decode(&answer))
	return answer.Error.Code + ": " + answer.Error.Message
}

func (w *world) wait(actions ...*hcloud.Action) {
	w.Helper()
	require.NoError(w, w.Action.WaitFor(w.ctx, actions...))
}

func (w *world) inject(text string) (remove func()) {
	return must(w.api.Inject(must(hetzner.ParseFault(text))))
}

func serverOptions(name string, options ...func(*hcloud.ServerCreateOpts)) hcloud.ServerCreateOpts {
	opts := hcloud.ServerCreateOpts{
		Name: name, ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "debian-13"}, Location: &hcloud.Location{Name: "fsn1"},
	}
	for _, option := range options {
		option(&opts)
	}
	return opts
}

func (w *world) server(name string, options ...func(*hcloud.ServerCreateOpts)) *hcloud.Server {
	w.Helper()
	result := got(w.Server.Create(w.ctx, serverOptions(name, options...)))
	w.wait(append(result.NextActions, result.Action)...)
	return w.reread(result.Server)
}

func (w *world) reread(s *hcloud.Server) *hcloud.Server { return got(w.Server.GetByID(w.ctx, s.ID)) }

func (w *world) deleteServer(s *hcloud.Server) {
	w.wait(got(w.Server.DeleteWithResult(w.ctx, s)).Action)
}

func in(n *hcloud.Network) func(*hcloud.ServerCreateOpts) {
	return func(o *hcloud.ServerCreateOpts) { o.Networks = []*hcloud.Network{n} }
}

func labelled(labels map[string]string) func(*hcloud.ServerCreateOpts) {
	return func(o *hcloud.ServerCreateOpts) { o.Labels = labels }
}

func behind(f *hcloud.Firewall) func(*hcloud.ServerCreateOpts) {
	return func(o *hcloud.ServerCreateOpts) { o.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *f}} }
}

func cidr(text string) *net.IPNet {
	_, parsed, err := net.ParseCIDR(text)
	return must(parsed, err)
}

func subnet(ipRange string) hcloud.NetworkSubnet {
	return hcloud.NetworkSubnet{Type: hcloud.NetworkSubnetTypeCloud, IPRange: cidr(ipRange), NetworkZone: hcloud.NetworkZoneEUCentral}
}

func (w *world) network(name string) *hcloud.Network {
	return got(w.Network.Create(w.ctx, hcloud.NetworkCreateOpts{
		Name: name, IPRange: cidr("10.0.0.0/16"), Subnets: []hcloud.NetworkSubnet{subnet("10.0.0.0/24")},
	}))
}

func (w *world) firewall(name string, rules ...hcloud.FirewallRule) *hcloud.Firewall {
	return got(w.Firewall.Create(w.ctx, hcloud.FirewallCreateOpts{Name: name, Rules: rules})).Firewall
}

func (w *world) group(name string, labels map[string]string) *hcloud.PlacementGroup {
	return got(w.PlacementGroup.Create(w.ctx, hcloud.PlacementGroupCreateOpts{Name: name, Type: "spread", Labels: labels})).PlacementGroup
}

func publicKey() string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Public())))))
}

func (w *world) key(name string) *hcloud.SSHKey {
	return got(w.SSHKey.Create(w.ctx, hcloud.SSHKeyCreateOpts{Name: name, PublicKey: publicKey()}))
}

// hardware keeps each machine's state, refuses calls that break the Hardware
// contract, and maps the world's addresses to loopback ports.
type hardware struct {
	cloud hetzner.Cloud
	// gate, while locked, stalls creating, rewiring and destroying.
	gate sync.RWMutex

	mu        sync.Mutex
	states    map[int64]string
	listeners map[netip.AddrPort]string
}

func (h *hardware) move(id int64, to string, from ...string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.Contains(from, h.states[id]) {
		h.states[id] = to
		return nil
	}
	return fmt.Errorf("machine %d cannot go from %q to %q", id, h.states[id], to)
}

func (h *hardware) state(id int64) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.states[id]
}

func (h *hardware) CreateMachine(_ context.Context, m hetzner.Machine) error {
	h.gate.RLock()
	defer h.gate.RUnlock()
	return h.move(m.ID, "off", "")
}

func (h *hardware) PowerOn(_ context.Context, id int64) error {
	if boot := h.cloud.NextBoot(id); boot.Rescue && len(boot.SSHKeys) == 1 && boot.SSHKeys[0] == publicKey() {
		return h.move(id, "rescue", "off")
	}
	return h.move(id, "disk", "off")
}

func (h *hardware) PowerOff(_ context.Context, id int64) error {
	return h.move(id, "off", "disk", "rescue")
}

func (h *hardware) DestroyMachine(_ context.Context, id int64) error {
	h.gate.RLock()
	defer h.gate.RUnlock()
	return h.move(id, "destroyed", "off", "disk", "rescue")
}

func (h *hardware) SetPrivateNetwork(_ context.Context, id int64, _ *hetzner.Attachment) error {
	h.gate.RLock()
	defer h.gate.RUnlock()
	state := h.state(id)
	return h.move(id, state, "off", "disk", "rescue")
}

func (h *hardware) CreateLoadBalancer(context.Context, hetzner.LoadBalancer) (balancer.Host, error) {
	return h, nil
}

func (h *hardware) Listen(address netip.AddrPort) (net.Listener, error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listeners[address] = listener.Addr().String()
	return listener, nil
}

func (h *hardware) Dial(_ context.Context, target netip.AddrPort) (net.Conn, error) {
	h.mu.Lock()
	loopback, ok := h.listeners[target]
	h.mu.Unlock()
	if !ok {
		return nil, errors.New("connection refused")
	}
	return net.Dial("tcp", loopback)
}

func (h *hardware) Close() error { return nil }
