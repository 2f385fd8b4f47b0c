// Package cloud makes and removes Hetzner resources. It changes only what carries a cluster's ID.
package cloud

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// The labels that slipway puts on resources.
const (
	LabelCluster = "slipway/cluster"
	LabelID      = "slipway/id"
	LabelPool    = state.PoolLabel
	LabelRole    = "slipway/role"
	// LabelOwner, on the network, names the engine in charge.
	LabelOwner = "slipway/owner"
	// LabelExpires is the Unix time after which gc may remove the cluster.
	LabelExpires = "slipway/expires"
	// LabelProtect marks the delete protection that slipway has set, and so may lift.
	LabelProtect = "slipway/protect"
)

// access is the way into one Hetzner project.
type access struct {
	token string
	// endpoint is empty for Hetzner's own.
	endpoint string
	timing   timing.Timing
}

// Projects gives all clusters of a project one request budget and one action poller. The zero value is ready to use.
type Projects struct {
	mu   sync.Mutex
	open map[access]*Project
}

// Project is a Hetzner project.
type Project struct {
	api     *hcloud.Client
	actions *poller
	timing  timing.Timing
}

// Open returns the project that the settings' token belongs to.
func (ps *Projects) Open(key *secret.Key, settings state.Settings) (*Project, error) {
	token, err := key.Open(settings.Token)
	if err != nil {
		return nil, err
	}
	way := access{token, settings.Endpoint, settings.Timing()}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.open == nil {
		ps.open = map[access]*Project{}
	}
	if ps.open[way] == nil {
		ps.open[way] = newProject(way)
	}
	return ps.open[way], nil
}

// Cluster returns a cluster's share of the project.
func (p *Project) Cluster(c state.Cluster) Cluster {
	return Cluster{Project: p, Name: c.Spec.Name, ID: c.ID, Labels: c.Spec.Labels, protect: c.Spec.Protect, expiresAt: c.ExpiresAt}
}

func newProject(way access) *Project {
	api := hcloud.NewClient(
		hcloud.WithToken(way.token),
		hcloud.WithEndpoint(cmp.Or(way.endpoint, hcloud.Endpoint)),
		hcloud.WithApplication("slipway", ""),
		hcloud.WithHTTPClient(&http.Client{Transport: newBudget(way.timing)}),
		// Temporal owns retries. The library's would repeat a POST without looking first.
		hcloud.WithRetryOpts(hcloud.RetryOpts{}))
	return &Project{api: api, actions: newPoller(api, way.timing), timing: way.timing}
}

// Cluster is one cluster's share of a project.
type Cluster struct {
	*Project
	Name, ID string
	// Labels are the user's, for every resource.
	Labels map[string]string
	// Repeat says that an earlier attempt at this step may have got part of the way.
	Repeat bool

	protect   bool
	expiresAt time.Time
}

// labels returns the user's labels with the extra ones and the cluster's own over them.
func (c Cluster) labels(extra ...map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, c.Labels)
	for _, labels := range extra {
		maps.Copy(all, labels)
	}
	all[LabelCluster], all[LabelID] = c.Name, c.ID
	if c.protect {
		all[LabelProtect] = "true"
	}
	if !c.expiresAt.IsZero() {
		all[LabelExpires] = strconv.FormatInt(c.expiresAt.Unix(), 10)
	}
	return all
}

func (c Cluster) selector() string { return LabelID + "=" + c.ID }

func (c Cluster) owns(labels map[string]string) bool { return c.ID != "" && labels[LabelID] == c.ID }

// order says how to make one resource, and how to find it again. Its name is the only guard
// that Hetzner offers against making it twice.
type order[T any] struct {
	kind   Kind
	name   string
	find   func(context.Context, string) (*T, *hcloud.Response, error)
	labels func(*T) map[string]string
	create func() (*T, error)
}

// ensure returns the resource, and whether it was there already.
func ensure[T any](ctx context.Context, c Cluster, o order[T]) (resource *T, adopted bool, err error) {
	if c.Repeat {
		if found, err := adopt(ctx, c, o); found != nil || err != nil {
			return found, true, err
		}
	}
	resource, err = o.create()
	if hcloud.IsError(err, hcloud.ErrorCodeUniquenessError, hcloud.ErrorCodeResourceLimitExceeded) {
		if found, err := adopt(ctx, c, o); found != nil || err != nil {
			return found, true, err
		}
	}
	return resource, false, explain(err, "create %s %s", o.kind, o.name)
}

func adopt[T any](ctx context.Context, c Cluster, o order[T]) (*T, error) {
	found, _, err := o.find(ctx, o.name)
	if err != nil || found == nil {
		return nil, explain(err, "look for %s %s", o.kind, o.name)
	}
	if !c.owns(o.labels(found)) {
		return nil, nameTaken(o.kind, o.name)
	}
	return found, nil
}
