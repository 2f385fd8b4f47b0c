package spec_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/spec"
)

func TestCheckAfterScaling(t *testing.T) {
	const file = control + "  - {name: web, type: cx23}\n  - {name: batch, type: cx23, autoscale: {min: 2, max: 10}}\n"
	for _, c := range []struct {
		pool  string
		count int
		want  string
	}{
		{"web", 0, ""},
		{"web", 89, ""},
		{"batch", 10, ""},
		{"control", 3, ""},
		{"web", -1, "pools.web.count: must not be negative"},
		{"web", 90, "pools: 101 servers are too many with autoscale at its max: a Hetzner network holds 100"},
		{"web", math.MaxInt, "pools.web.count: 9223372036854775807 servers are too many: a Hetzner network holds 100"},
		{"batch", 1, "pools.batch.count: 1 is outside autoscale's range of 2 to 10; change the count or the range"},
		{"control", 0, "pools.control.count: must be at least 1 in a control-plane pool"},
		{"control", 2, "pools.control.count: the cluster has 2 control planes, but etcd's majority needs an odd number; use 1 or 3"},
	} {
		cluster := parse(t, file)
		cluster.Pools[slices.IndexFunc(cluster.Pools, func(p spec.Pool) bool { return p.Name == c.pool })].Count = c.count
		if err := cluster.Check(); c.want == "" {
			require.NoError(t, err)
		} else {
			require.EqualError(t, err, c.want)
			require.ErrorAs(t, err, new(spec.Problems))
		}
	}
	require.ErrorContains(t, spec.Cluster{}.Check(), "pools: is required")
}
