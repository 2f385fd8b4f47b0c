package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// The world itself holds every step to the network's size, etcd's quorum and names that are used once.
func TestRandomChangesEndInTheDesiredState(t *testing.T) {
	t.Parallel()
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w, d := newWorld(t), dice{rand.New(rand.NewPCG(seed, 0))}
			finished := 0
			for range 30 {
				d.mishap(w)
				intent := d.intent(w)
				desired, p, err := w.assess(intent)
				if err != nil {
					require.ErrorContains(t, err, "the network has no room")
					continue
				}
				if p.Blocked != "" {
					continue
				}
				w.failAt = pick(d, 0, 0, 0, 1, 2, 3)
				t.Log(steps(p), "failing at", w.failAt)
				if w.carryOut(desired, p) && intent.IsWhole() {
					finished++
					require.Empty(t, w.plan(intent).Changes)
					requireAsDesired(w)
				}
				require.Equal(t, 1, w.Cluster.Spec.Count(spec.ControlPlane)%2)
			}
			require.NotZero(t, finished)
		})
	}
}

func requireAsDesired(w *world) {
	file := w.Cluster.Spec
	require.Equal(w, file.Members()+w.services, w.members())
	for _, pool := range file.Pools {
		require.Len(w, w.InPool(pool.Name), pool.Count)
		for _, n := range w.InPool(pool.Name) {
			require.True(w, n.Phase == state.Ready && w.hasServer(n) && n.Role == pool.Role && n.Type == pool.Type, n)
			require.True(w, n.Recipe.OS == file.PoolOS(pool), n)
			require.Contains(w, file.PoolLocations(pool), n.Location)
		}
	}
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// mishap never costs etcd its quorum, from which no plan leads back.
func (d dice) mishap(w *world) {
	node := pick(d, w.Nodes...)
	canFail := node.IsWorker() || 2*(len(w.Select(w.missesVote))+1) < len(w.Select(state.Node.ServesAPI))
	switch roll := d.IntN(10); {
	case roll == 0 && canFail:
		w.destroy(node.Name)
	case roll == 1 && canFail:
		w.down[node.Name] = true
	case roll == 2 && canFail:
		w.change(node.Name, func(n *state.Node) { n.Phase = state.Removing })
	case roll == 3 && w.members() < spec.MaxNetworkMembers:
		w.addStray(fmt.Sprint("c-stray-", w.lastID), node.Role)
	case roll == 4 || roll == 5:
		w.fillNetwork()
		w.services = max(w.services-d.IntN(3), 0)
	case roll == 6:
		w.services = 0
	}
}

func (d dice) intent(w *world) plan.Intent {
	for {
		file := w.Cluster.Spec
		name, size := pick(d, file.Pools...).Name, d.IntN(13)
		switch roll := d.IntN(8); {
		case roll == 0:
			return plan.Intent{}
		case roll == 1:
			return replace(pick(d, w.Nodes...).Name)
		case roll == 2 && edited(file, count(name, size)).Check() == nil:
			return scale(name, size)
		case roll > 2:
			for range 1 + d.IntN(3) {
				file = edited(file, d.edit)
			}
			if file.Check() == nil {
				return w.file(func(c *spec.Cluster) { *c = file })
			}
		}
	}
}

func (d dice) edit(c *spec.Cluster) {
	pool, name := &c.Pools[d.IntN(len(c.Pools))], pick(d, strings.Fields("cp web db a b")...)
	switch d.IntN(10) {
	case 0:
		pool.Type = pick(d, "cx23", "cx33")
	case 1:
		pool.Name = name
	case 2:
		pool.Role = pick(d, spec.ControlPlane, spec.Worker)
	case 3:
		pool.Locations = []string{"hel1", "nbg1", "fsn1"}[d.IntN(4):]
	case 4:
		c.Location, c.OS.Image = pick(d, "fsn1", "nbg1"), pick(d, "ubuntu-24.04", "debian-13")
	case 5:
		c.OS.AutoUpdate = new(pick(d, true, false))
	case 6:
		c.Pools = append(c.Pools, spec.Pool{Name: name, Role: pick(d, spec.ControlPlane, spec.Worker), Type: "cx23", Count: 2})
	case 7:
		if len(c.Pools) > 1 {
			c.Pools = slices.Delete(c.Pools, 0, 1)
		}
	default:
		pool.Count = pick(d, 0, 1, 1, 2, 3, 5, 12)
	}
}
