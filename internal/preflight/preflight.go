// Package preflight finds out what can be known before money is spent, and pins every name in a
// cluster file to an exact release, image or hash.
package preflight

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

type preflight struct {
	cluster state.Cluster
	hetzner cloud.Cluster
	cache   catalog.Cache
	catalog catalog.Catalog
	traits  distro.Traits

	// mu guards the maps in pins.
	mu   sync.Mutex
	pins state.Pins
}

// Run checks that the cluster can be made. It changes nothing.
func Run(ctx context.Context, c state.Cluster, hetzner cloud.Cluster, cache catalog.Cache) (state.Pins, error) {
	d, err := distro.For(c.Spec.Kubernetes.Distribution)
	if err != nil {
		return state.Pins{}, err
	}
	p := &preflight{cluster: c, hetzner: hetzner, cache: cache, traits: d.Traits(), pins: state.Pins{
		Files:    map[catalog.Arch]map[string]catalog.Download{},
		Machines: map[string]state.Machine{},
		Addons:   map[string]catalog.Download{},
	}}
	if p.catalog, err = catalog.Load(ctx, c.Settings.Catalog); err != nil {
		return state.Pins{}, err
	}
	checks, ctx := errgroup.WithContext(ctx)
	checks.Go(func() error { return p.checkRoom(ctx) })
	checks.Go(func() error { return p.pinNodes(ctx) })
	checks.Go(func() error { return p.pinAddons(ctx) })
	err = checks.Wait()
	return p.pins, err
}

func (p *preflight) checkRoom(ctx context.Context) error {
	planned := plan.New(p.cluster.Spec, nil)
	needs := cloud.Needs{PlacementGroups: planned.PlacementGroups, Roles: planned.Roles, LoadBalancer: p.cluster.Spec.HasLoadBalancer()}
	for _, node := range planned.Add {
		needs.Servers = append(needs.Servers, node.Name)
	}
	return p.hetzner.CheckRoom(ctx, needs)
}

// pinAddons also builds the addons, so that a manifest which cannot be patched is found now.
func (p *preflight) pinAddons(ctx context.Context) error {
	wanted := addons.For(p.cluster, p.traits)
	manifests := map[string][]byte{}
	downloads, ctx := errgroup.WithContext(ctx)
	for _, addon := range wanted {
		downloads.Go(func() error {
			entry, err := catalog.Entry(p.catalog.Addons, "addon", addon.Name)
			if err != nil {
				return err
			}
			pin := entry.Download()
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
	_, err := addons.Render(p.cluster, wanted, manifests, "")
	return err
}

// recipe is what decides a server's image. Pools that share one share its look-ups.
type recipe struct {
	os   spec.OS
	arch catalog.Arch
}

type sizedPool struct {
	name       string
	serverType cloud.ServerType
}

func (p *preflight) pinNodes(ctx context.Context) error {
	desired := p.cluster.Spec
	offer, err := p.hetzner.Offer(ctx)
	if err != nil {
		return err
	}
	if p.pins.Zone, err = offer.Zone(desired.Location); err != nil {
		return err
	}
	recipes, architectures := map[recipe][]sizedPool{}, map[catalog.Arch]bool{}
	for _, pool := range desired.Pools {
		serverType, err := p.checkType(offer, pool)
		if err != nil {
			return err
		}
		r := recipe{desired.PoolOS(pool), serverType.Arch}
		recipes[r], architectures[r.arch] = append(recipes[r], sizedPool{pool.Name, serverType}), true
	}
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.Go(func() error { return p.pinRelease(ctx, architectures) })
	for r, pools := range recipes {
		lookups.Go(func() error { return p.pinMachine(ctx, r, pools) })
	}
	return lookups.Wait()
}

func (p *preflight) checkType(offer cloud.Offer, pool spec.Pool) (cloud.ServerType, error) {
	t, err := offer.Type(pool.Type, p.cluster.Spec.Location, pool.Count > 0)
	if err == nil && pool.Role == spec.ControlPlane && (t.Cores < p.traits.MinCores || t.MemoryGB < p.traits.MinMemoryGB) {
		return t, fault.Permanentf("Give pool "+pool.Name+" a larger type.", "server type %s is too small for a %s control plane, which needs %d cores and %g GB",
			t.Name, p.cluster.Spec.Kubernetes.Distribution, p.traits.MinCores, p.traits.MinMemoryGB)
	}
	return t, err
}
