package monitor

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway/slipway/internal/autoscale"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/survey"
)

// csiLocationLabel is the topology key of Hetzner's volumes.
const csiLocationLabel = "csi.hetzner.cloud/location"

// NeedsPods reports whether any pool follows its pods.
func (m *Monitor) NeedsPods() bool {
	return slices.ContainsFunc(m.record.Cluster.Spec.Pools, func(pool spec.Pool) bool { return pool.Autoscale != nil })
}

func (m *Monitor) resize(s kube.Snapshot, now time.Time) *plan.Intent {
	pools := m.autoscaled()
	if len(pools) == 0 {
		return nil
	}
	intent := plan.Intent{Automatic: true, Counts: map[string]int{}}
	grown := autoscale.Grow(s, pools)
	for _, pool := range pools {
		if count, grows := grown[pool.Name]; grows {
			intent.Counts[pool.Name] = len(m.inPool(pool.Name)) + count - len(pool.Nodes)
		}
	}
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

// autoscaled describes the pools that follow their pods.
func (m *Monitor) autoscaled() (pools []autoscale.Pool) {
	c := m.record.Cluster
	for _, pool := range c.Spec.Pools {
		if pool.Autoscale == nil {
			continue
		}
		machine, marks, location := c.Pins.Machines[pool.Name], c.Marks(pool), c.Spec.PoolLocations(pool)[0]
		described := autoscale.Pool{
			Name: pool.Name, Min: pool.Autoscale.Min, Max: pool.Autoscale.Max, Taints: survey.Taints(marks),
			Labels: map[string]string{
				corev1.LabelOSStable: "linux", corev1.LabelArchStable: string(machine.Arch),
				corev1.LabelInstanceTypeStable: pool.Type, corev1.LabelTopologyRegion: location, csiLocationLabel: location,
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
