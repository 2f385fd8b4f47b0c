package state

import (
	"maps"
	"slices"

	"github.com/slipway/slipway/internal/spec"
)

// PoolLabel names a node's pool, on its server and on its Node.
const PoolLabel = "slipway/pool"

var controlPlaneTaint = spec.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}

// Marks are the labels and taints that slipway keeps on a Node.
type Marks struct {
	Labels map[string]string `json:"labels"`
	Taints []spec.Taint      `json:"taints,omitempty"`
}

// Marks returns those of a pool's nodes. Control planes take pods only while no worker takes every pod,
// so that each addon has a node.
func (c Cluster) Marks(pool spec.Pool) Marks {
	marks := Marks{Labels: map[string]string{PoolLabel: pool.Name}, Taints: pool.Taints}
	maps.Copy(marks.Labels, pool.NodeLabels) //workflowcheck:ignore
	if pool.Role == spec.ControlPlane && slices.ContainsFunc(c.Spec.Pools, takesEveryPod) && !slices.Contains(pool.Taints, controlPlaneTaint) {
		marks.Taints = append(slices.Clone(pool.Taints), controlPlaneTaint)
	}
	return marks
}

// MarksOf returns the marks of a node that is in the cluster to stay.
func (c Cluster) MarksOf(node Node) (marks Marks, kept bool) {
	pool := c.Pool(node)
	return c.Marks(pool), node.Phase == Ready && pool.Role == node.Role && pool.Count > 0
}

func takesEveryPod(pool spec.Pool) bool {
	return pool.Role == spec.Worker && pool.Count > 0 && !Marks{Taints: pool.Taints}.Repel()
}

// Repel reports whether the taints keep ordinary pods off.
func (m Marks) Repel() bool {
	return slices.ContainsFunc(m.Taints, func(t spec.Taint) bool { return t.Effect != "PreferNoSchedule" })
}
