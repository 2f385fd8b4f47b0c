// Package preflight finds out what can be known before money is spent, and pins every name in a
// cluster file to an exact release, image or hash.
package preflight

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// Change is a plan to check, with the clusters before and after it.
type Change struct {
	Before, After state.Cluster
	Plan          plan.Plan
}

type preflight struct {
	Change
	cluster state.Cluster
	hetzner cloud.Cluster
	cache   catalog.Cache
	catalog catalog.Catalog
	traits  distro.Traits

	// mu guards the maps in pins.
	mu       sync.Mutex
	pins     state.Pins
	warnings []string
}

// Run checks that the change can be made, and returns the pins for it, with any warnings. It changes nothing.
// What the change does not need is not checked: a server type that Hetzner has withdrawn stops only a new server.
func Run(ctx context.Context, change Change, hetzner cloud.Cluster, cache catalog.Cache) (state.Pins, []string, error) {
	c := change.After
	d, err := distro.For(c.Spec.Kubernetes.Distribution)
	if err != nil {
		return state.Pins{}, nil, err
	}
	p := &preflight{Change: change, cluster: c, hetzner: hetzner, cache: cache, traits: d.Traits(), pins: c.Pins}
	p.pins.Files, p.pins.Machines, p.pins.Addons = copyOf(c.Pins.Files), copyOf(c.Pins.Machines), copyOf(c.Pins.Addons)
	if p.Plan.Addons || slices.ContainsFunc(c.Spec.Pools, p.needsPins) {
		if p.catalog, err = catalog.Load(ctx, c.Settings.Catalog); err != nil {
			return state.Pins{}, nil, err
		}
	}
	checks, ctx := errgroup.WithContext(ctx)
	checks.Go(func() error { return p.checkRoom(ctx) })
	checks.Go(func() error { return p.pinNodes(ctx) })
	checks.Go(func() error { return p.pinAddons(ctx) })
	err = checks.Wait()
	return p.pins, p.warnings, err
}

func copyOf[K comparable, V any](pins map[K]V) map[K]V {
	own := map[K]V{}
	maps.Copy(own, pins)
	return own
}

func (p *preflight) checkRoom(ctx context.Context) error {
	arrivals := p.Plan.All().Arrivals()
	if len(arrivals) == 0 {
		return nil
	}
	needs := cloud.Needs{PlacementGroups: plan.PlacementGroups(arrivals), Roles: plan.Roles(arrivals)}
	for _, node := range arrivals {
		needs.Servers = append(needs.Servers, node.Name)
	}
	if p.cluster.Spec.HasLoadBalancer() {
		needs.LoadBalancer = p.cluster.Spec.Location
	}
	return p.hetzner.CheckRoom(ctx, needs)
}

// pinAddons also builds the addons, so that a manifest which cannot be patched is found now.
// An addon keeps the pin that it has.
func (p *preflight) pinAddons(ctx context.Context) error {
	if !p.Plan.Addons {
		return nil
	}
	wanted := addons.For(p.cluster, p.traits)
	manifests := map[string][]byte{}
	downloads, ctx := errgroup.WithContext(ctx)
	for _, addon := range wanted {
		downloads.Go(func() error {
			pin, pinned := p.cluster.Pins.Addons[addon.Name]
			if !pinned {
				entry, err := catalog.Entry(p.catalog.Addons, "addon", addon.Name)
				if err != nil {
					return err
				}
				pin = entry.Download()
			}
			manifest, sum, err := p.cache.Fetch(ctx, pin)
			pin.SHA256 = sum
			p.mu.Lock()
			defer p.mu.Unlock()
			manifests[addon.Name], p.pins.Addons[addon.Name] = manifest, pin
			return err
		})
	}
	if err := downloads.Wait(); err != nil {
		return err
	}
	for _, addon := range wanted {
		if _, pinned := p.cluster.Pins.Addons[addon.Name]; !pinned {
			p.pins.NewestMinor = olderMinor(p.pins.NewestMinor, p.catalog.Addons[addon.Name].NewestKubernetes)
		}
	}
	_, err := addons.Render(p.cluster, wanted, manifests, "")
	return err
}
