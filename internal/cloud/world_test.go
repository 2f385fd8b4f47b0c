package cloud_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

const owner, token = "engine", "the-project-token"

// A world is a simulated project whose servers are records only. No action in it takes any time.
type world struct {
	*testing.T
	api      *hetzner.API
	projects cloud.Projects
	key      *secret.Key
	cluster  state.Cluster
	nodes    []state.Node
	// console is someone else in the same project.
	console *hcloud.Client

	mu sync.Mutex
	// reads are slipway's GET requests.
	reads []*url.URL
}

// newWorld refills the rate limit, and has slipway wait, speed times as fast as for real.
func newWorld(t *testing.T, speed float64, options ...func(*hetzner.Config)) *world {
	t.Parallel()
	config := hetzner.Config{Speed: speed, Projects: []hetzner.Project{{Name: "main", Tokens: []hetzner.Token{{Secret: token}}}}}
	for _, option := range options {
		option(&config)
	}
	w := &world{T: t, api: must(hetzner.New(config)), key: must(secret.NewKey())}
	server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.HasPrefix(r.UserAgent(), "slipway") {
			w.mu.Lock()
			w.reads = append(w.reads, r.URL)
			w.mu.Unlock()
		}
		w.api.ServeHTTP(answer, r)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(w.api.Close)
	w.cluster = state.Cluster{
		ID: "id-1", Spec: must(spec.Parse([]byte("{name: c, pools: [{name: cp, role: control-plane, type: cx23, count: 3}]}"))),
		Settings: state.Settings{Token: w.key.Seal(token), Endpoint: server.URL + "/v1", TimeScale: 1 / speed},
	}
	w.console = hcloud.NewClient(hcloud.WithEndpoint(server.URL+"/v1"), hcloud.WithToken(token), hcloud.WithRetryOpts(hcloud.RetryOpts{}),
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(0)}))
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func got[T any](value T, _ *hcloud.Response, err error) T { return must(value, err) }

// hetzner opens the project afresh, as every activity does.
func (w *world) hetzner() cloud.Cluster {
	return must(w.projects.Open(w.key, w.cluster.Settings)).Cluster(w.cluster)
}

// layFoundation makes the shared resources that are missing.
func (w *world) layFoundation() {
	c, ctx := w.hetzner(), w.Context()
	w.cluster.Infra = state.Infra{
		NetworkID:       must(c.EnsureNetwork(ctx, state.DefaultRanges(), "eu-central", owner)),
		SSHKeyID:        must(c.EnsureSSHKey(ctx, state.LoginKey("seed").Public())),
		Firewalls:       map[spec.Role]int64{spec.ControlPlane: must(c.EnsureFirewall(ctx, spec.ControlPlane))},
		PlacementGroups: map[string]int64{"group": must(c.EnsurePlacementGroup(ctx, "group"))},
		LoadBalancer:    w.cluster.Infra.LoadBalancer,
	}
}

// build makes the cluster, with two of its servers.
func (w *world) build() *world {
	w.layFoundation()
	c, ctx := w.hetzner(), w.Context()
	w.cluster.Infra.LoadBalancer = must(c.EnsureLoadBalancer(ctx, "fsn1", w.cluster.Infra.NetworkID))
	image := got(w.console.Image.GetByNameAndArchitecture(ctx, "debian-13", hcloud.ArchitectureX86))
	w.cluster.Pins.Machines = map[string]state.Machine{"cp": {ImageID: image.ID, Offers: []state.Offer{{Type: "cx23", Location: "fsn1"}}}}
	for i := range 2 {
		node := state.Node{Name: fmt.Sprint("c-cp-", i+1), Pool: "cp", Role: spec.ControlPlane, PlacementGroup: "group", Phase: state.Ready}
		node.Server = must(c.EnsureServer(ctx, w.cluster, node, ""))
		w.nodes = append(w.nodes, node)
	}
	return w
}

func (w *world) inspect() cloud.Inspection {
	return must(w.hetzner().Inspect(w.Context(), w.cluster, w.nodes, owner))
}

// await takes the results of a console call that starts an action.
func (w *world) await(action *hcloud.Action, response *hcloud.Response, err error) {
	w.awaitAll([]*hcloud.Action{action}, response, err)
}

func (w *world) awaitAll(actions []*hcloud.Action, _ *hcloud.Response, err error) {
	require.NoError(w, err)
	require.NoError(w, w.console.Action.WaitFor(w.Context(), actions...))
}

func (w *world) readsSoFar() []*url.URL {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.reads)
}
