package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

func TestSettle(t *testing.T) {
	t.Parallel()
	upgraded := func(c *spec.Cluster) { c.Kubernetes.Version = "1.36" }
	moved := func(c *spec.Cluster) { c.Location, c.OS.Image = "nbg1", "debian-13" }
	for name, c := range map[string]struct {
		scene
		failAt int
		// want is the version, and then each pool.
		want string
	}{
		"a failed scale-up":              {scene{intent: scale("web", 5)}, 1, "1.35 cp:3xcx23 web:3xcx23 db:2xcx23"},
		"a type that never worked":       {scene{to: []edit{retype("web")}}, 1, "1.35 cp:3xcx23 web:3xcx23 db:2xcx23"},
		"a type that has worked":         {scene{to: []edit{retype("web"), retype("db")}}, 2, "1.35 cp:3xcx23 web:3xcx43 db:2xcx23"},
		"a version that was not come to": {scene{to: []edit{upgraded, retype("web")}}, 1, "1.35 cp:3xcx23 web:3xcx23 db:2xcx23"},
		"a place that never worked":      {scene{to: []edit{moved}}, 1, "1.35 cp:3xcx23 web:3xcx23 db:2xcx23"},
		"a pool that was to go":          {scene{to: []edit{rename("db", "sql")}}, 1, "1.35 cp:3xcx23 web:3xcx23 sql:0xcx23 db:2xcx23"},
		"control planes half renamed":    {scene{to: []edit{rename("cp", "main")}}, 2, "1.35 main:1xcx23 web:3xcx23 db:2xcx23 cp:2xcx23"},
		"an even number of voters":       {scene{intent: scale("cp", 7)}, 2, "1.35 cp:5xcx23 web:3xcx23 db:2xcx23"},
		"two voters whose pool was to go": {
			scene{given: full, to: []edit{rename("cp", "main")}}, 1, "1.35 web:3xcx23 db:2xcx23 cp:3xcx23",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, intent := c.stage(t)
			w.failAt = c.failAt
			w.do(intent)
			file := w.Cluster.Spec
			got := file.Kubernetes.Version
			for _, pool := range file.Pools {
				got += fmt.Sprintf(" %s:%dx%s", pool.Name, pool.Count, pool.Type)
			}
			require.Equal(t, c.want, got)
			require.NoError(t, file.Check())

			old := w.InPool("db")[0]
			require.Equal(t, old.Recipe.Offer, w.plan(replace(old.Name)).All().Arrivals()[0].Recipe.Offer, "a repair builds on what failed")
		})
	}
}

// Two control planes are left, each in its own pool, when a lone one could be neither removed nor have its successor taken back.
func TestAControlPlaneOnItsWayOutStopsNoOtherChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, lone...)
	desired, p, err := w.assess(w.file(rename("cp", "main")))
	require.NoError(t, err)
	successor := p.All().Arrivals()[0]
	w.boot(successor)
	w.join(w.Node(successor.Name))
	before := w.Cluster
	w.Cluster = plan.WithLeavingPools(desired, &w.Record)
	w.Cluster = plan.Settle(before, &w.Record)

	require.Equal(t, []string{"+web-4"}, steps(w.do(scale("web", 4))))
	require.Equal(t, []string{"+main-2 -main-1", "-cp-1"}, steps(w.do(replace("c-main-1"))))
}
