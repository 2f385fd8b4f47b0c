package spec

import "slices"

func (r *report) checkPools(p path, c Cluster) {
	if len(c.Pools) == 0 {
		r.add(p, "is required, such as: [{name: control, role: control-plane, type: cx23}]")
		return
	}
	first := map[string]path{}
	countable := true
	for i, pool := range c.Pools {
		at := r.pool(c.Pools, i)
		r.checkPool(at, pool)
		r.checkOS(at.key("os"), pool.OS, c.PoolOS(pool))
		if other, taken := first[pool.Name]; taken && pool.Name != "" {
			r.add(at.key("name"), "%s is also the name of %s; each pool needs its own", quote(pool.Name), other)
		} else {
			first[pool.Name] = at
		}
		countable = r.checkSize(at, pool) && countable
	}
	if countable {
		r.checkControlPlanes(p, c)
		r.checkRoom(p, c)
	}
}

func (r *report) checkPool(p path, pool Pool) {
	if pool.Name == "" {
		r.add(p.key("name"), "is required, such as web")
	} else {
		r.checkName(p.key("name"), pool.Name, maxPoolName)
	}
	r.checkHetznerName(p.key("type"), pool.Type, "cx23")
	r.checkHetznerNames(p.key("fallbackTypes"), pool.FallbackTypes, "cx33")
	if i := slices.Index(pool.FallbackTypes, pool.Type); i >= 0 {
		r.add(p.key("fallbackTypes").item(i), "%s is the pool's own type, which is tried first; remove it here", quote(pool.Type))
	}
	r.checkHetznerNames(p.key("locations"), pool.Locations, "fsn1")
	r.checkLabels(p.key("labels"), pool.Labels, reservedAtHetzner)
	r.checkLabels(p.key("nodeLabels"), pool.NodeLabels, reservedOnNodes)
	r.checkTaints(p.key("taints"), pool.Taints)
}

func (r *report) checkHetznerNames(p path, names []string, example string) {
	for i, name := range names {
		r.checkHetznerName(p.item(i), name, example)
		if slices.Index(names, name) < i {
			r.add(p.item(i), "%s is already in the list; remove one of the two", quote(name))
		}
	}
}

// checkSize reports whether the pool's role and size are sound enough to add up.
func (r *report) checkSize(p path, pool Pool) bool {
	count, scale := p.key("count"), pool.Autoscale
	if scale != nil && !r.checkAutoscale(p.key("autoscale"), pool.Role, *scale) {
		return false
	}
	switch {
	case scale != nil && (pool.Count < scale.Min || pool.Count > scale.Max):
		r.add(count, "%d is outside autoscale's range of %d to %d; change the count or the range", pool.Count, scale.Min, scale.Max)
	case pool.Count < 0:
		r.add(count, "must not be negative")
	case pool.Count > MaxNetworkMembers:
		r.add(count, "%d servers are too many: a Hetzner network holds %d", pool.Count, MaxNetworkMembers)
	case pool.Count == 0 && pool.Role == ControlPlane:
		r.add(count, "must be at least 1 in a control-plane pool")
	default:
		return r.known(p.key("role")) && r.known(count)
	}
	return false
}

// checkAutoscale reports whether the range is sound.
func (r *report) checkAutoscale(p path, role Role, scale Autoscale) bool {
	least, most := p.key("min"), p.key("max")
	switch {
	case role != Worker:
		r.add(p, "is for worker pools; give a %s pool a count", role)
	case scale.Min < 0:
		r.add(least, "must not be negative")
	case scale.Max == 0 && !r.given(most):
		r.add(most, "is required, such as %d", scale.Min+3)
	case scale.Max < 1:
		r.add(most, "must be at least 1")
	case scale.Max < scale.Min:
		r.add(most, "must be at least min, which is %d", scale.Min)
	default:
		return r.known(least)
	}
	return false
}

func (r *report) checkControlPlanes(p path, c Cluster) {
	controlPlanes := c.Count(ControlPlane)
	pool := slices.IndexFunc(c.Pools, func(pool Pool) bool { return pool.Role == ControlPlane })
	switch {
	case pool < 0:
		r.add(p, "no pool has role: control-plane; a cluster needs one")
	case controlPlanes%2 == 0:
		r.add(r.pool(c.Pools, pool).key("count"), "the cluster has %d control planes, but etcd's majority needs an odd number; use %d or %d",
			controlPlanes, controlPlanes-1, controlPlanes+1)
	}
}

// checkRoom checks that the cluster fits its network at its largest.
func (r *report) checkRoom(p path, c Cluster) {
	servers, when := 0, ""
	for _, pool := range c.Pools {
		if pool.Autoscale == nil {
			servers += pool.Count
		} else {
			servers, when = servers+pool.Autoscale.Max, " with autoscale at its max"
		}
	}
	room, reason := MaxNetworkMembers, ""
	if c.HasLoadBalancer() {
		room, reason = room-1, " beside the API's load balancer"
	}
	if servers > room {
		r.add(p, "%d servers are too many%s: a Hetzner network holds %d%s", servers, when, room, reason)
	}
}
