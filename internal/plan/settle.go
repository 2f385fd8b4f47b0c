package plan

import (
	"slices"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// WithLeavingPools keeps, at a count of zero, the pools that are to go but still have nodes.
func WithLeavingPools(desired state.Cluster, r *state.Record) state.Cluster {
	desired.Spec.Pools = slices.Clone(desired.Spec.Pools)
	for _, pool := range r.Cluster.Spec.Pools {
		if _, stays := desired.Spec.Pool(pool.Name); !stays && len(r.InPool(pool.Name)) > 0 {
			pool.Count = 0
			desired.Spec.Pools = append(desired.Spec.Pools, pool)
		}
	}
	return desired
}

// Settle returns the desired state of a change that stopped short: what now exists.
// Settings that no node was built with go back to those before it, so that a repair never builds on what just failed.
func Settle(before state.Cluster, r *state.Record) state.Cluster {
	c := r.Cluster
	nodes := r.Select(func(n state.Node) bool { return n.Phase != state.Removing })
	c.Spec.Kubernetes.Version = before.Spec.Kubernetes.Version
	if !hasMoved(c, nodes) {
		c.Spec.Location = before.Spec.Location
	}
	pools := c.Spec.Pools
	c.Spec.Pools, c.Pins.Machines = nil, map[string]state.Machine{}
	for _, pool := range pools {
		inPool := slices.DeleteFunc(slices.Clone(nodes), func(n state.Node) bool { return n.Pool != pool.Name })
		machine := r.Cluster.Pins.Machines[pool.Name]
		proven := slices.ContainsFunc(inPool, func(n state.Node) bool {
			return n.Role == pool.Role && outdated(n, c, pool) == ""
		})
		if old, existed := before.Spec.Pool(pool.Name); existed && !proven {
			pool, machine = withOldRecipe(c.Spec, pool, before.Spec, old), before.Pins.Machines[pool.Name]
		}
		pool.Count = withinRange(pool, len(slices.DeleteFunc(slices.Clone(inPool), func(n state.Node) bool { return n.Role != pool.Role })))
		if pool.Role == spec.Worker || len(inPool) > 0 {
			c.Spec.Pools, c.Pins.Machines[pool.Name] = append(c.Spec.Pools, pool), machine
		}
	}
	makeOdd(c.Spec, r.Cluster.Spec)
	return c
}

// hasMoved reports whether the cluster is in its location: its load balancer, or with none, any node.
func hasMoved(c state.Cluster, nodes []state.Node) bool {
	if lb := c.Infra.LoadBalancer; lb.ID != 0 {
		return lb.Location == c.Spec.Location
	}
	return crowd(c.Spec.Location, nodes) > 0
}

// makeOdd moves an even number of control planes, which is no state to rest in, by one towards the wish.
func makeOdd(settled, wish spec.Cluster) {
	count, step := settled.Count(spec.ControlPlane), 1
	if count%2 == 1 {
		return
	}
	if count > wish.Count(spec.ControlPlane) {
		step = -1
	}
	var furthest *spec.Pool
	gap := func(pool *spec.Pool) int {
		wished, _ := wish.Pool(pool.Name)
		return step * (wished.Count*one(wished.Role == pool.Role) - pool.Count)
	}
	for i := range settled.Pools {
		if pool := &settled.Pools[i]; pool.Role == spec.ControlPlane && (furthest == nil || gap(pool) > gap(furthest)) {
			furthest = pool
		}
	}
	if furthest != nil {
		furthest.Count += step
	}
}

func withOldRecipe(file spec.Cluster, pool spec.Pool, oldFile spec.Cluster, old spec.Pool) spec.Pool {
	if pool.Role != old.Role {
		pool.Role, pool.Autoscale = old.Role, old.Autoscale
	}
	pool.Type, pool.FallbackTypes = old.Type, old.FallbackTypes
	if file.PoolOS(pool) != oldFile.PoolOS(old) {
		autoUpdate := pool.OS.AutoUpdate
		pool.OS = oldFile.PoolOS(old)
		pool.OS.AutoUpdate = autoUpdate
	}
	if !slices.Equal(file.PoolLocations(pool), oldFile.PoolLocations(old)) {
		pool.Locations = oldFile.PoolLocations(old)
	}
	return pool
}

// API returns where the cluster's API should answer now. The address moves only when it must,
// or to the load balancer once that has more than one control plane behind it.
func API(r *state.Record) state.Addresses {
	c, serving := r.Cluster, r.Select(state.Node.ServesAPI)
	lb := c.Infra.LoadBalancer
	switch {
	case lb.ID != 0 && (len(serving) > 1 || c.API == lb.Addresses && c.Spec.HasLoadBalancer()):
		return lb.Addresses
	case len(serving) == 0, slices.ContainsFunc(serving, func(n state.Node) bool { return n.Addresses == c.API }):
		return c.API
	}
	return serving[0].Addresses
}

// Needed returns the shared resources that the cluster still has a use for.
func Needed(r *state.Record) state.Infra {
	c := r.Cluster
	infra := c.Infra
	infra.Firewalls, infra.PlacementGroups = map[spec.Role]int64{}, map[string]int64{}
	for _, role := range Roles(r.Nodes) {
		infra.Firewalls[role] = c.Infra.Firewalls[role]
	}
	for _, group := range PlacementGroups(r.Nodes) {
		infra.PlacementGroups[group] = c.Infra.PlacementGroups[group]
	}
	if !c.Spec.HasLoadBalancer() && c.API != infra.LoadBalancer.Addresses {
		infra.LoadBalancer = state.LoadBalancer{}
	}
	return infra
}
