package plan_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// A scene is a cluster made with from, something that befalls it, and then an intent or else an edit of its file.
type scene struct {
	from   []edit
	given  func(*world)
	intent plan.Intent
	to     []edit
}

func (s scene) stage(t *testing.T) (*world, plan.Intent) {
	t.Parallel()
	w := newWorld(t, s.from...)
	if s.given != nil {
		s.given(w)
	}
	if s.to != nil {
		s.intent.File = w.file(s.to...).File
	}
	return w, s.intent
}

func down(names ...string) func(*world) {
	return func(w *world) {
		for _, name := range names {
			w.down[name] = true
		}
	}
}

func gone(name string) func(*world) { return func(w *world) { w.destroy(name) } }

func holdsData(name string) func(*world) {
	return func(w *world) { w.volumes[name] = []string{"shop/data"} }
}

func inPhase(name string, phase state.NodePhase) func(*world) {
	return func(w *world) { w.change(name, func(n *state.Node) { n.Phase = phase }) }
}

var (
	full     = (*world).fillNetwork
	lone     = []edit{count("cp", 1)}
	force    = plan.Consent{Force: true}
	reversed = func(c *spec.Cluster) { slices.Reverse(c.Pools) }
)

func TestSteps(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scene
		want []string
	}{
		"reordered pools":                       {scene{to: []edit{reversed}}, nil},
		"a pool is removed":                     {scene{to: []edit{drop("web")}}, []string{"-web-1 -web-2 -web-3"}},
		"workers are added together":            {scene{intent: scale("web", 5)}, []string{"+web-4 +web-5"}},
		"scaling leaves other pools alone":      {scene{given: gone("c-db-1"), intent: scale("web", 4)}, []string{"+web-4"}},
		"scale-in takes the youngest":           {scene{intent: scale("web", 2)}, []string{"-web-3"}},
		"scale-in takes the unhealthy first":    {scene{given: down("c-web-1"), intent: scale("web", 1)}, []string{"-web-1 -web-3"}},
		"scale-in takes the unfinished first":   {scene{given: inPhase("c-web-1", state.Booting), intent: scale("web", 2)}, []string{"-web-1"}},
		"scale-in takes the spare":              {scene{intent: plan.Intent{Counts: map[string]int{"web": 2}, Spare: []string{"c-web-1"}}}, []string{"-web-1"}},
		"scale-in keeps a local volume":         {scene{given: holdsData("c-web-3"), intent: scale("web", 1)}, []string{"-web-2 -web-1"}},
		"force gives a local volume up":         {scene{given: holdsData("c-db-1"), intent: plan.Intent{Consent: force}, to: []edit{drop("db")}}, []string{"-db-1 -db-2"}},
		"a name is not used again":              {scene{given: func(w *world) { w.do(scale("web", 0)) }, intent: scale("web", 1)}, []string{"+web-4"}},
		"workers roll one at a time":            {scene{to: []edit{retype("db")}}, []string{"+db-3 -db-1", "+db-4 -db-2"}},
		"a deleted server is made up for":       {scene{given: gone("c-web-2")}, []string{"+web-4 -web-2"}},
		"an unfinished node is finished":        {scene{given: inPhase("c-web-2", state.Booting)}, []string{"+web-2"}},
		"a half-drained node does not stay":     {scene{given: inPhase("c-web-2", state.Draining)}, []string{"+web-4 -web-2"}},
		"a stray server goes":                   {scene{given: func(w *world) { w.addStray("c-old-7", spec.Worker) }}, []string{"-old-7"}},
		"a node that recovered is not repaired": {scene{intent: plan.Intent{Replace: []string{"c-web-1"}, Automatic: true}}, nil},

		"a new location gets its share": {
			scene{from: []edit{count("web", 4), spread("web", "fsn1", "nbg1")}, to: []edit{spread("web", "fsn1", "nbg1", "hel1")}}, []string{"+web-5 -web-4"},
		},
		"spreading keeps a local volume": {
			scene{given: holdsData("c-db-2"), to: []edit{spread("db", "fsn1", "nbg1")}}, []string{"+db-3 -db-1"},
		},
		"spreading counts a server where it is": {
			scene{given: func(w *world) { w.change("c-db-2", func(n *state.Node) { n.Location = "nbg1" }) }, to: []edit{spread("db", "fsn1", "nbg1")}}, nil,
		},
		"reordered locations leave an uneven pool alone": {scene{
			from:  []edit{spread("web", "fsn1", "nbg1")},
			given: func(w *world) { w.down["c-web-2"] = true; w.do(scale("web", 2)) },
			to:    []edit{spread("web", "nbg1", "fsn1")},
		}, nil},

		"control planes grow one at a time":          {scene{intent: scale("cp", 5)}, []string{"+cp-4", "+cp-5"}},
		"control planes shrink one at a time":        {scene{given: down("c-cp-1"), intent: scale("cp", 1)}, []string{"-cp-1", "-cp-3"}},
		"a live control plane goes after the join":   {scene{intent: replace("c-cp-1")}, []string{"+cp-4 -cp-1"}},
		"a dead control plane goes before the join":  {scene{given: down("c-cp-1"), intent: replace("c-cp-1")}, []string{"+cp-4 ~cp-1"}},
		"a lone control plane is replaced":           {scene{from: lone, intent: replace("c-cp-1")}, []string{"+cp-2 -cp-1"}},
		"a roll begins with the dead control plane":  {scene{given: down("c-cp-3"), to: []edit{retype("cp")}}, []string{"+cp-4 ~cp-3", "+cp-5 -cp-1", "+cp-6 -cp-2"}},
		"all dead control planes go before any join": {scene{from: []edit{count("cp", 5)}, given: down("c-cp-1", "c-cp-2"), intent: replace("c-cp-2")}, []string{"+cp-6 ~cp-1 ~cp-2", "+cp-7"}},
		"control planes come before workers":         {scene{from: lone, to: []edit{reversed, retype("cp"), count("db", 3)}}, []string{"+cp-2 -cp-1", "+db-3"}},

		"a full network swaps the other way round":   {scene{given: full, to: []edit{retype("db")}}, []string{"-db-1 +db-3", "-db-2 +db-4"}},
		"one free place is enough to add first":      {scene{given: func(w *world) { full(w); w.services-- }, intent: replace("c-db-1")}, []string{"+db-3 -db-1"}},
		"a full network shrinks before it grows":     {scene{given: full, to: []edit{count("web", 5), count("db", 0)}}, []string{"-db-2 -db-1", "+web-4 +web-5"}},
		"a full network renames a pool node by node": {scene{given: full, to: []edit{rename("db", "sql")}}, []string{"-db-1 +sql-1", "-db-2 +sql-2"}},
		"a full network swaps a control plane":       {scene{given: full, intent: replace("c-cp-1")}, []string{"-cp-1 +cp-4"}},
		"the load balancer's place is used again":    {scene{given: full, to: []edit{count("cp", 1), count("db", 5)}}, []string{"-cp-3", "-cp-2", "+db-3 +db-4 +db-5"}},
	} {
		t.Run(name, func(t *testing.T) {
			w, intent := c.stage(t)
			require.Equal(t, c.want, steps(w.do(intent)))
		})
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	noCSI := func(c *spec.Cluster) { c.Addons.CSI.Enabled = false }
	for name, c := range map[string]struct {
		scene
		want string
	}{
		"an unknown pool":                  {scene{intent: scale("www", 1)}, `no pool "www"`},
		"an even number of voters":         {scene{intent: scale("cp", 4)}, "odd number"},
		"no control plane":                 {scene{intent: scale("cp", 0)}, "at least 1"},
		"losing a local volume":            {scene{given: holdsData("c-db-1"), intent: replace("c-db-1")}, "c-db-1 would go, but its disk holds the volume of shop/data"},
		"dropping a driver that is used":   {scene{given: func(w *world) { w.csiVolumes = []string{"pv-1"} }, to: []edit{noCSI}}, "still needed, by pv-1"},
		"growth in a full network":         {scene{given: full, intent: scale("web", 4)}, "holds 100 of at most 100"},
		"no place for the load balancer":   {scene{from: lone, given: func(w *world) { full(w); w.services -= 2 }, intent: scale("cp", 3)}, "no room"},
		"a lone control plane going first": {scene{from: lone, given: full, intent: replace("c-cp-1")}, "no room"},
	} {
		t.Run(name, func(t *testing.T) {
			w, intent := c.stage(t)
			_, _, err := w.assess(intent)
			require.ErrorContains(t, err, c.want)
		})
	}
}

func TestBlocked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scene
		want string
	}{
		"without quorum":                     {scene{given: down("c-cp-1", "c-cp-2"), intent: scale("web", 4)}, "^no control plane answers"},
		"growing while a member is down":     {scene{given: down("c-cp-1"), intent: scale("cp", 5)}, "c-cp-1 is down"},
		"a live swap while a member is down": {scene{given: down("c-cp-1"), intent: replace("c-cp-2")}, "c-cp-1 is down"},
		"but not for workers":                {scene{given: down("c-cp-1"), intent: scale("web", 4)}, "^$"},
	} {
		t.Run(name, func(t *testing.T) {
			w, intent := c.stage(t)
			require.Regexp(t, c.want, w.plan(intent).Blocked)
		})
	}
}

func TestAPlacementGroupHoldsTenServers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	require.Subset(t, subjects(w.do(scale("web", 21))), []string{"add placement group c-web-2", "add placement group c-web-3"})
	sizes := map[string]int{}
	for _, node := range w.InPool("web") {
		sizes[node.PlacementGroup]++
	}
	require.Equal(t, map[string]int{"c-web-1": 10, "c-web-2": 10, "c-web-3": 1}, sizes)

	w.do(scale("web", 10))
	require.NotContains(t, w.Cluster.Infra.PlacementGroups, "c-web-2")
}
