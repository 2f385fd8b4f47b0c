// Package cloud makes and removes Hetzner resources. It changes only what carries a cluster's ID.
package cloud

import (
	"context"
	"maps"
	"net/http"
	"sync"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/timing"
)

// The labels that slipway puts on resources.
const (
	LabelCluster = "slipway/cluster"
	LabelID      = "slipway/id"
	LabelPool    = "slipway/pool"
	LabelRole    = "slipway/role"
	// LabelOwner, on the network, names the engine in charge.
	LabelOwner = "slipway/owner"
)

// Access is the way into one Hetzner project.
type Access struct {
	Token string
	// Endpoint is empty for Hetzner's own.
	Endpoint string
	Timing   timing.Timing
}

// Projects gives all clusters of a project one request budget and one action poller. The zero value is ready to use.
type Projects struct {
	mu   sync.Mutex
	open map[Access]*Project
}

// Project is a Hetzner project.
type Project struct {
	api     *hcloud.Client
	actions *poller
	timing  timing.Timing
}

// Open returns the project that a token belongs to.
func (ps *Projects) Open(access Access) *Project {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p, ok := ps.open[access]; ok {
		return p
	}
	if ps.open == nil {
		ps.open = map[Access]*Project{}
	}
	options := []hcloud.ClientOption{
		hcloud.WithToken(access.Token),
		hcloud.WithApplication("slipway", ""),
		hcloud.WithHTTPClient(&http.Client{Transport: newBudget(access.Timing)}),
		// Temporal owns retries. The library's would repeat a POST without looking first.
		hcloud.WithRetryOpts(hcloud.RetryOpts{}),
	}
	if access.Endpoint != "" {
		options = append(options, hcloud.WithEndpoint(access.Endpoint))
	}
	api := hcloud.NewClient(options...)
	ps.open[access] = &Project{api: api, actions: newPoller(api, access.Timing), timing: access.Timing}
	return ps.open[access]
}

// Cluster is one cluster's share of a project.
type Cluster struct {
	*Project
	Name, ID string
	// Labels are the user's, for every resource.
	Labels map[string]string
	// Repeat says that an earlier attempt at this step may have got part of the way.
	Repeat bool
}

// labels returns the user's labels with the extra ones and the cluster's own over them.
func (c Cluster) labels(extra ...map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, c.Labels)
	for _, labels := range extra {
		maps.Copy(all, labels)
	}
	all[LabelCluster], all[LabelID] = c.Name, c.ID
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
