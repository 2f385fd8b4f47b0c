package preflight

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// recipe is what decides a server's image. Pools that share one share its look-ups.
type recipe struct {
	os   spec.OS
	arch catalog.Arch
}

// sizedPool has the pool's own type first.
type sizedPool struct {
	name  string
	types []cloud.ServerType
}

func (p *preflight) pinNodes(ctx context.Context) error {
	desired := p.cluster.Spec
	offer, err := p.hetzner.Offer(ctx)
	if err != nil {
		return err
	}
	if err := p.pinZone(offer); err != nil {
		return err
	}
	recipes, architectures := map[recipe][]sizedPool{}, map[catalog.Arch]bool{}
	for _, pool := range desired.Pools {
		if !p.needsPins(pool) {
			p.warnIfWithdrawn(offer, pool)
			continue
		}
		types, err := p.checkTypes(offer, pool)
		if err != nil {
			return err
		}
		r := recipe{desired.PoolOS(pool), types[0].Arch}
		recipes[r], architectures[r.arch] = append(recipes[r], sizedPool{pool.Name, types}), true
	}
	if len(recipes) == 0 {
		return nil
	}
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.Go(func() error { return p.pinFiles(ctx, architectures) })
	for r, pools := range recipes {
		lookups.Go(func() error { return p.pinMachine(ctx, r, pools) })
	}
	return lookups.Wait()
}

// pinZone holds every location to the zone of the cluster's network.
func (p *preflight) pinZone(offer cloud.Offer) error {
	locations := []string{p.cluster.Spec.Location}
	for _, pool := range p.cluster.Spec.Pools {
		locations = append(locations, pool.Locations...)
	}
	for _, location := range locations {
		zone, err := offer.Zone(location)
		if err != nil {
			return err
		}
		if p.pins.Zone == "" {
			p.pins.Zone = zone
		}
		if zone != p.pins.Zone {
			return fault.Permanentf("Choose locations in "+p.pins.Zone+", or create another cluster.",
				"location %s is in the network zone %s, and a cluster's network cannot reach beyond its own, %s", location, zone, p.pins.Zone)
		}
	}
	return nil
}

// needsPins reports whether the pool builds nodes now, or would build them differently from now on.
func (p *preflight) needsPins(pool spec.Pool) bool {
	before, after := p.Before.Spec, p.After.Spec
	old, _ := before.Pool(pool.Name)
	_, pinned := p.Before.Pins.Machines[pool.Name]
	return !pinned || before.PoolOS(old) != after.PoolOS(pool) || !slices.Equal(typesOf(old), typesOf(pool)) ||
		!slices.Equal(before.PoolLocations(old), after.PoolLocations(pool)) ||
		slices.ContainsFunc(p.Plan.All().Arrivals(), func(n state.Node) bool { return n.Pool == pool.Name })
}

func typesOf(pool spec.Pool) []string { return append([]string{pool.Type}, pool.FallbackTypes...) }

func (p *preflight) warnIfWithdrawn(offer cloud.Offer, pool spec.Pool) {
	if len(offer.Sold([]string{pool.Type}, p.cluster.Spec.PoolLocations(pool))) == 0 {
		p.warnings = append(p.warnings, fmt.Sprintf("Hetzner no longer sells %s, so pool %s needs another type for its next node", pool.Type, pool.Name))
	}
}

// checkTypes returns the pool's types at each of its locations that sells them.
func (p *preflight) checkTypes(offer cloud.Offer, pool spec.Pool) ([]cloud.ServerType, error) {
	locations := p.cluster.Spec.PoolLocations(pool)
	old, _ := p.Before.Spec.Pool(pool.Name)
	_, pinned := p.Before.Pins.Machines[pool.Name]
	for _, name := range typesOf(pool) {
		// A type that was withdrawn after it was chosen leaves the pool its others.
		if known := pinned && slices.Contains(typesOf(old), name); !known && len(offer.Sold([]string{name}, locations)) == 0 {
			return nil, offer.Lacks([]string{name}, locations)
		}
	}
	types := offer.Sold(typesOf(pool), locations)
	ordering := slices.ContainsFunc(p.Plan.All().Arrivals(), func(n state.Node) bool { return n.Pool == pool.Name && n.ServerID == 0 })
	if len(types) == 0 || ordering && !slices.ContainsFunc(types, func(t cloud.ServerType) bool { return t.InStock }) {
		return nil, offer.Lacks(typesOf(pool), locations)
	}
	for _, t := range types {
		if t.Arch != types[0].Arch {
			return nil, fault.Permanentf("Give pool "+pool.Name+" types of one architecture.", "server type %s is %s, but %s is %s", t.Name, t.Arch, types[0].Name, types[0].Arch)
		}
		if pool.Role == spec.ControlPlane && (t.Cores < p.traits.MinCores || t.MemoryGB < p.traits.MinMemoryGB) {
			return nil, fault.Permanentf("Give pool "+pool.Name+" a larger type.", "server type %s is too small for a %s control plane, which needs %d cores and %g GB",
				t.Name, p.cluster.Spec.Kubernetes.Distribution, p.traits.MinCores, p.traits.MinMemoryGB)
		}
	}
	return types, nil
}
