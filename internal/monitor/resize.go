package monitor

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/autoscale"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/survey"
)

// NeedsPods reports whether any pool follows its pods, or a node may be up for repair, which its volumes can rule out.
func (m *Monitor) NeedsPods() bool {
	return slices.ContainsFunc(m.record.Cluster.Spec.Pools, func(pool spec.Pool) bool {
		return pool.Autoscale != nil || pool.AutoRepair && len(m.health.Nodes) > 0
	})
}

func (m *Monitor) resize(s kube.Snapshot, now time.Time) *plan.Intent {
	pools := m.autoscaled(0)
	if len(pools) == 0 {
		return nil
	}
	intent := m.growth(s, pools)
	// While a node is down, the others may be about to get its pods.
	if len(intent.Counts) == 0 && len(m.health.Nodes) == 0 {
		intent.Spare = m.longUnneeded(autoscale.Unneeded(s, pools), now)
	} else {
		m.idleSince = nil
	}
	for _, name := range intent.Spare {
		pool := m.record.Node(name).Pool
		if _, counted := intent.Counts[pool]; !counted {
			intent.Counts[pool] = len(m.inPool(pool))
		}
		intent.Counts[pool]--
	}
	if len(intent.Counts) == 0 {
		return nil
	}
	return &intent
}

// growth tries each of the pools' locations, and names one only where the pods care, as those with a volume do.
func (m *Monitor) growth(s kube.Snapshot, pools []autoscale.Pool) plan.Intent {
	var byTurn []map[string]int
	for _, pool := range pools {
		for len(byTurn) < len(m.locations(pool.Name)) {
			byTurn = append(byTurn, autoscale.Grow(s, m.autoscaled(len(byTurn))))
		}
	}
	intent := plan.Intent{Automatic: true, Counts: map[string]int{}}
	for _, pool := range pools {
		locations := m.locations(pool.Name)
		counts := make([]int, len(locations))
		for turn := range locations {
			counts[turn] = byTurn[turn][pool.Name]
		}
		most := slices.Max(counts)
		if most > 0 {
			intent.Counts[pool.Name] = len(m.inPool(pool.Name)) + most - len(pool.Nodes)
		}
		if most > slices.Min(counts) {
			intent.Places = append(intent.Places, plan.Place{Pool: pool.Name, Location: locations[slices.Index(counts, most)]})
		}
	}
	return intent
}

func (m *Monitor) locations(name string) []string {
	pool, _ := m.record.Cluster.Spec.Pool(name)
	return m.record.Cluster.Spec.PoolLocations(pool)
}

func (m *Monitor) longUnneeded(unneeded []string, now time.Time) (long []string) {
	idleSince := map[string]time.Time{}
	for _, name := range unneeded {
		since, wasIdle := m.idleSince[name]
		if !wasIdle {
			since = now
		}
		if idleSince[name] = since; now.Sub(since) >= m.timing.Unneeded {
			long = append(long, name)
		}
	}
	m.idleSince = idleSince
	return long
}

// autoscaled describes the pools that follow their pods, each as it would grow in the location whose turn it is.
func (m *Monitor) autoscaled(turn int) (pools []autoscale.Pool) {
	c := m.record.Cluster
	for _, pool := range c.Spec.Pools {
		if pool.Autoscale == nil {
			continue
		}
		machine, marks, locations := c.Pins.Machines[pool.Name], c.Marks(pool), c.Spec.PoolLocations(pool)
		location := locations[turn%len(locations)]
		described := autoscale.Pool{
			Name: pool.Name, Min: pool.Autoscale.Min, Max: pool.Autoscale.Max, Taints: survey.Taints(marks),
			Labels: map[string]string{
				corev1.LabelOSStable: "linux", corev1.LabelArchStable: string(machine.Arch),
				corev1.LabelInstanceTypeStable: pool.Type, corev1.LabelTopologyRegion: location, addons.CSILocationLabel: location,
			},
			Capacity: corev1.ResourceList{
				corev1.ResourceCPU:              *resource.NewQuantity(int64(machine.Cores), resource.DecimalSI),
				corev1.ResourceEphemeralStorage: *resource.NewScaledQuantity(int64(machine.DiskGB), resource.Giga),
				corev1.ResourceMemory:           *resource.NewQuantity(int64(float64(machine.MemoryGB)*(1<<30)), resource.BinarySI),
			},
		}
		maps.Copy(described.Labels, marks.Labels)
		for _, node := range m.inPool(pool.Name) {
			if m.health.Nodes[node.Name].Reason == unregistered {
				// It holds a place in the pool, and will take no pod.
				described.Min, described.Max = max(described.Min-1, 0), described.Max-1
			} else {
				described.Nodes = append(described.Nodes, node.Name)
			}
		}
		pools = append(pools, described)
	}
	return pools
}
