// Package plan compares the desired state with the record and says what must be made. It does no I/O.
package plan

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// spreadGroupSize is Hetzner's limit on the servers in one spread placement group.
const spreadGroupSize = 10

// Plan is the difference between a cluster file and a record.
type Plan struct {
	// Add is the nodes that the record lacks.
	Add []state.Node `json:"add"`
	// PlacementGroups and Roles are those of all nodes, old and new. Each role has a firewall.
	PlacementGroups []string    `json:"placementGroups"`
	Roles           []spec.Role `json:"roles"`
}

// New plans the way from the recorded nodes to the desired cluster.
func New(desired spec.Cluster, recorded []state.Node) Plan {
	exists := map[string]bool{}
	serial := 0
	for _, node := range recorded {
		exists[node.Name] = true
		serial = max(serial, node.Serial)
	}
	var p Plan
	for _, pool := range desired.Pools {
		for i := range pool.Count {
			node := newNode(desired, pool, i)
			p.PlacementGroups = include(p.PlacementGroups, node.PlacementGroup)
			p.Roles = include(p.Roles, node.Role)
			if !exists[node.Name] {
				serial++
				node.Serial = serial
				p.Add = append(p.Add, node)
			}
		}
	}
	return p
}

func newNode(desired spec.Cluster, pool spec.Pool, index int) state.Node {
	return state.Node{
		Name:           fmt.Sprintf("%s-%s-%d", desired.Name, pool.Name, index+1),
		Pool:           pool.Name,
		Role:           pool.Role,
		PlacementGroup: fmt.Sprintf("%s-%s-%d", desired.Name, pool.Name, index/spreadGroupSize+1),
		Dedicated:      pool.Role == spec.ControlPlane && desired.Count(spec.Worker) > 0,
		Phase:          state.Pending,
	}
}

func include[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
