package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// blocker says why nothing inside the cluster may change now, and what to do about it.
func (p *planner) blocker(controlPlanes []Move) (cause, remedy string) {
	if !p.record.Founder.Founded {
		return "", ""
	}
	voters := p.record.Select(state.Node.ServesAPI)
	left := slices.DeleteFunc(slices.Clone(voters), func(n state.Node) bool { return p.seen.Nodes[n.Name].Gone })
	switch {
	case p.seen.Unreachable != "" && len(left) <= len(voters)/2:
		return fmt.Sprintf("the servers of %d of %d control planes are gone, and with them etcd's quorum", len(voters)-len(left), len(voters)),
			"`slipway backups` lists the snapshots that `slipway restore` can bring it back from."
	case p.seen.Unreachable != "":
		return "no control plane answers: " + p.seen.Unreachable,
			"`slipway apply` powers servers on and restores firewalls. If that does not help, look with `slipway ssh`."
	case !p.intent.IsWhole() && p.record.Cluster.Infra.LoadBalancer.ID != 0 && p.desired.LacksLoadBalancer():
		return "the API's load balancer is gone", "`slipway apply` makes a new one, at a new address."
	}
	for _, node := range voters {
		leaves := slices.ContainsFunc(controlPlanes, func(m Move) bool { return m.Remove.Name == node.Name })
		if len(controlPlanes) > 0 && p.isDown(node) && !leaves {
			return fmt.Sprintf("the etcd member on %s is down, and etcd takes no other change until it is back or replaced", node.Name),
				"`slipway apply` powers its server on, and `slipway replace` swaps it."
		}
	}
	return "", ""
}

// checkData refuses, before anything is spent, to lose data that the user has not given up.
func (p *planner) checkData() error {
	for _, m := range p.All().Departures() {
		if claims := p.seen.Nodes[m.Remove.Name].LocalVolumes; len(claims) > 0 && !m.Empty && !p.intent.Force {
			return fault.Permanentf("Move the data and delete the claim, or pass --force to lose it.",
				"node %s would go, but its disk holds the volume of %s", m.Remove.Name, strings.Join(claims, ", "))
		}
	}
	for _, location := range slices.Sorted(maps.Keys(p.seen.Claims)) {
		if runsPodsIn(p.record.Cluster.Spec, location) && !runsPodsIn(p.desired.Spec, location) && !p.intent.Force {
			return fault.Permanentf("Keep a pool there until the data has moved, or pass --force to leave those pods without a node.",
				"no node would take pods in %s, and a volume cannot leave its location: %s", location, strings.Join(p.seen.Claims[location], ", "))
		}
	}
	if p.Addons && !p.desired.Spec.Addons.CSI.Enabled && p.record.Cluster.Spec.Addons.CSI.Enabled && len(p.seen.Volumes) > 0 {
		return fault.Permanentf("Delete those PersistentVolumes first, or keep addons.csi.enabled.",
			"the CSI driver is still needed, by %s", strings.Join(p.seen.Volumes, ", "))
	}
	return nil
}

// runsPodsIn goes by pools and not by nodes, since a pool at zero can grow again.
func runsPodsIn(file spec.Cluster, location string) bool {
	return slices.ContainsFunc(file.Pools, func(pool spec.Pool) bool {
		return (pool.Role == spec.Worker || file.Count(spec.Worker) == 0) && slices.Contains(file.PoolLocations(pool), location)
	})
}
