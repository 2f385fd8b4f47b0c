package cloud_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/sim/hetzner"
)

func limitOf(requests int) func(*hetzner.Config) {
	return func(c *hetzner.Config) { c.Projects[0].RateLimit = requests }
}

// remaining spends one request to read the rate limit.
func (w *world) remaining() int {
	_, response, err := w.console.Location.List(w.Context(), hcloud.LocationListOpts{})
	require.NoError(w, err)
	return response.Meta.Ratelimit.Remaining
}

func TestTheBudgetLeavesItsReserve(t *testing.T) {
	t.Parallel()
	// A tenth of 200 is kept. One request below that goes at once, and the bucket takes 18 s to give it back.
	const limit, reserve = 200, 20
	for name, c := range map[string]struct{ callers, spentByOthers int }{
		"one caller":                 {1, 0},
		"a crowd":                    {50, 0},
		"after others have spent it": {50, 150},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, limitOf(limit))
			for range c.spentByOthers {
				w.remaining()
			}
			ctx, stop := context.WithCancel(t.Context())
			var callers sync.WaitGroup
			for range c.callers {
				callers.Go(func() {
					for w.hetzner().CheckOwner(ctx, owner) == nil {
						continue
					}
				})
			}
			spent := func() int { return len(w.api.Requests()) }
			require.Eventually(t, func() bool { return spent() > limit-2*reserve }, time.Minute, time.Millisecond)
			require.Never(t, func() bool { return spent() > limit-reserve+2 }, 300*time.Millisecond, 10*time.Millisecond)
			stop()
			callers.Wait()
			require.GreaterOrEqual(t, w.remaining(), reserve-3)
		})
	}
}

func TestWorkGoesOnBelowTheReserveAndIsNeverRefused(t *testing.T) {
	const limit = 40
	w := newWorld(t, 20_000, limitOf(limit))
	for range 4 * limit {
		require.NoError(t, w.hetzner().CheckOwner(t.Context(), owner))
	}
}

func TestOnePollerAsksAboutWaitingActionsInBatches(t *testing.T) {
	const servers, batch = 30, 25
	gate := &gatedHardware{open: make(chan struct{})}
	w := newWorld(t, 100, func(c *hetzner.Config) { c.Hardware = gate })
	for i := range servers {
		w.await(got(w.console.Server.Create(t.Context(), hcloud.ServerCreateOpts{
			Name: fmt.Sprint("node-", i), ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "debian-13"},
			Labels: map[string]string{cloud.LabelID: fmt.Sprint("id-", i)}, StartAfterCreate: new(false),
		})).Action, nil, nil)
	}
	var deletes errgroup.Group
	for i := range servers {
		c := w.hetzner()
		c.ID = fmt.Sprint("id-", i)
		deletes.Go(func() error { return c.Remove(t.Context(), cloud.Server) })
	}
	polls := func() (sizes []int) {
		for _, read := range w.readsSoFar() {
			if read.Path == "/v1/actions" {
				sizes = append(sizes, len(read.Query()["id"]))
			}
		}
		return sizes
	}
	// Two requests cover thirty clusters.
	require.Eventually(t, func() bool {
		sizes := polls()
		return len(sizes) >= 2 && sizes[len(sizes)-1]+sizes[len(sizes)-2] == servers
	}, time.Minute, time.Millisecond)

	must(w.api.Inject(hetzner.ErrorReply{Method: http.MethodGet, Path: "/actions", Code: "unavailable", Times: 2}))
	close(gate.open)
	require.NoError(t, deletes.Wait())
	require.Empty(t, w.api.Inventory("main"))
	require.Equal(t, batch, slices.Max(polls()))
}

// gatedHardware destroys no machine until it is opened.
type gatedHardware struct {
	hetzner.Hardware
	open chan struct{}
}

func (*gatedHardware) CreateMachine(context.Context, hetzner.Machine) error { return nil }

func (g *gatedHardware) DestroyMachine(ctx context.Context, _ int64) error {
	select {
	case <-g.open:
	case <-ctx.Done():
	}
	return ctx.Err()
}
