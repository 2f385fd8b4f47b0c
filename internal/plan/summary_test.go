package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

func TestChanges(t *testing.T) {
	t.Parallel()
	autoscaled := func(c *spec.Cluster) { pool(c, "web").Autoscale = &spec.Autoscale{Min: 1, Max: 9} }
	for name, c := range map[string]struct {
		scene
		want []string
	}{
		"reordered pools": {scene{to: []edit{reversed}}, nil},
		"what is lost comes first": {
			scene{to: []edit{count("web", 4), drop("db")}},
			[]string{"remove node c-db-1", "remove node c-db-2", "remove pool db", "add node c-web-4", "update pools.web.count"},
		},
		"a second control plane brings a load balancer": {
			scene{from: lone, intent: scale("cp", 3)}, []string{"add node c-cp-2", "add node c-cp-3", "add API load balancer", "update pools.cp.count"},
		},
		"a file does not undo the autoscaler": {
			scene{from: []edit{autoscaled}, given: func(w *world) { w.do(scale("web", 6)) }, to: []edit{count("web", 3)}}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, intent := c.stage(t)
			require.Equal(t, c.want, subjects(w.plan(intent)))
		})
	}
}

func TestHazards(t *testing.T) {
	t.Parallel()
	const moves = "the API's address moves"
	scaledIn := func(w *world) { w.do(scale("web", 1)) }
	evicting := func(c *spec.Cluster) { pool(c, "web").Taints = []spec.Taint{{Key: "shop", Effect: "NoExecute"}} }
	for name, c := range map[string]struct {
		scene
		want []string
	}{
		"growth":                      {scene{to: []edit{count("web", 4), count("cp", 5)}}, nil},
		"a node goes":                 {scene{to: []edit{count("web", 2)}}, []string{"c-web-3 is deleted"}},
		"a node that is gone already": {scene{given: gone("c-web-1"), to: []edit{}}, nil},
		"undoing a scale":             {scene{given: scaledIn, to: []edit{count("web", 3)}}, []string{"scaled to 1, and the file sets it to 3"}},
		"a scale that a file took up": {scene{given: func(w *world) { scaledIn(w); w.do(w.file()) }, to: []edit{count("web", 3)}}, nil},
		"to a load balancer":          {scene{from: lone, to: []edit{count("cp", 3)}}, []string{moves}},
		"off the load balancer":       {scene{to: []edit{count("cp", 1)}}, []string{"c-cp-3", "c-cp-2", moves}},
		"to another control plane":    {scene{from: lone, to: []edit{retype("cp")}}, []string{"c-cp-1", moves}},
		"to another load balancer":    {scene{given: func(w *world) { clear(w.balancers) }, to: []edit{}}, []string{moves}},
		"a taint that evicts":         {scene{to: []edit{evicting}}, []string{"NoExecute"}},
		"an expiry":                   {scene{to: []edit{lasting(time.Hour)}}, []string{"deletes itself"}},
	} {
		t.Run(name, func(t *testing.T) {
			w, intent := c.stage(t)
			api := w.Cluster.API
			hazards := w.do(intent).Hazards
			require.Len(t, hazards, len(c.want))
			for i, want := range c.want {
				require.Contains(t, hazards[i], want)
			}
			require.Equal(t, w.Cluster.API != api, len(c.want) > 0 && c.want[len(c.want)-1] == moves)
		})
	}
}

func TestOnlyAFileNeedsApproval(t *testing.T) {
	t.Parallel()
	hazards, file := []string{"shown", "new"}, []byte("{}")
	require.Equal(t, []string{"new"}, plan.Intent{File: file, Approved: []string{"shown"}}.Unapproved(hazards))
	require.Empty(t, plan.Intent{File: file, Yes: true}.Unapproved(hazards))
	require.Empty(t, scale("web", 0).Unapproved(hazards))
}

func lasting(d time.Duration) edit { return func(c *spec.Cluster) { c.Expires = spec.Duration(d) } }

func TestExpiryRunsFromWhenItIsSet(t *testing.T) {
	t.Parallel()
	w, later := newWorld(t, lasting(time.Hour)), now.Add(time.Minute)
	for lifetime, want := range map[time.Duration]time.Time{time.Hour: now.Add(time.Hour), 2 * time.Hour: later.Add(2 * time.Hour), 0: {}} {
		desired, err := plan.Desire(&w.Record, w.file(lasting(lifetime)), later)
		require.NoError(t, err)
		require.Equal(t, want, desired.ExpiresAt, lifetime)
	}
}
