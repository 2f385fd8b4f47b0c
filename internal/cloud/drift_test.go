package cloud_test

import (
	"path"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

func (w *world) server() *hcloud.Server   { return &hcloud.Server{ID: w.nodes[0].ServerID} }
func (w *world) network() *hcloud.Network { return &hcloud.Network{ID: w.cluster.Infra.NetworkID} }

func (w *world) firewall() *hcloud.Firewall {
	return &hcloud.Firewall{ID: w.cluster.Infra.Firewalls[spec.ControlPlane]}
}

func (w *world) balancer() *hcloud.LoadBalancer {
	return &hcloud.LoadBalancer{ID: w.cluster.Infra.LoadBalancer.ID}
}

func (w *world) expose(nodes ...state.Node) {
	for _, node := range nodes {
		server := hcloud.FirewallResource{Type: hcloud.FirewallResourceTypeServer, Server: &hcloud.FirewallResourceServer{ID: node.ServerID}}
		w.awaitAll(w.console.Firewall.RemoveResources(w.Context(), w.firewall(), []hcloud.FirewallResource{server}))
	}
}

func TestDriftIsGoneAfterMend(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		befall  func(*world)
		remedy  string
		revives bool
	}{
		"new labels": {func(w *world) { w.cluster.Spec.Labels = map[string]string{"team": "shop"} }, "labels +team=shop", false},
		"protection": {func(w *world) { w.cluster.Spec.Protect = true }, "protect it", false},
		"protection no more": {func(w *world) {
			w.cluster.Spec.Protect = true
			require.NoError(w, w.inspect().Mend(w.Context()))
			w.cluster.Spec.Protect = false
		}, "lift the protection", false},
		"a server renamed and stripped of its labels": {func(w *world) {
			got(w.console.Server.Update(w.Context(), w.server(), hcloud.ServerUpdateOpts{Name: "mine", Labels: map[string]string{"a": "b"}}))
		}, "name it c-cp-1 again", false},
		"a server powered off": {func(w *world) { w.await(w.console.Server.Poweroff(w.Context(), w.server())) }, "power it on", true},
		"a server detached": {func(w *world) {
			w.await(w.console.Server.DetachFromNetwork(w.Context(), w.server(), hcloud.ServerDetachFromNetworkOpts{Network: w.network()}))
		}, "attach it to the network", true},
		"a firewall edited": {func(w *world) {
			rules := got(w.console.Firewall.GetByID(w.Context(), w.firewall().ID)).Rules
			rules[1].SourceIPs = rules[1].SourceIPs[:1]
			w.awaitAll(w.console.Firewall.SetRules(w.Context(), w.firewall(), hcloud.FirewallSetRulesOpts{Rules: rules}))
		}, "put its rules back", true},
		"a firewall taken off": {func(w *world) { w.expose(w.nodes[1]) }, "apply it to c-cp-2", true},
		"a firewall deleted": {func(w *world) {
			w.expose(w.nodes...)
			must(w.console.Firewall.Delete(w.Context(), w.firewall()))
			require.Empty(w, w.inspect().Infra.Firewalls)
			w.layFoundation()
		}, "apply it to c-cp-1, c-cp-2", true},
		"the network deleted": {func(w *world) {
			must(w.console.Network.Delete(w.Context(), w.network()))
			require.Zero(w, w.inspect().Infra.NetworkID)
			w.layFoundation()
		}, "attach it to the network", true},
		"the API's service altered": {func(w *world) {
			w.await(w.console.LoadBalancer.UpdateService(w.Context(), w.balancer(), state.APIPort, hcloud.LoadBalancerUpdateServiceOpts{DestinationPort: new(80)}))
		}, "add the API's service", true},
		"the load balancer cut off": {func(w *world) {
			w.await(w.console.LoadBalancer.RemoveLabelSelectorTarget(w.Context(), w.balancer(), "slipway/id=id-1,slipway/role=control-plane"))
			w.await(w.console.LoadBalancer.DetachFromNetwork(w.Context(), w.balancer(), hcloud.LoadBalancerDetachFromNetworkOpts{Network: w.network()}))
		}, "target the control planes", true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1000).build()
			require.Empty(t, w.inspect().Drift)
			c.befall(w)
			found := w.inspect()
			var remedies []string
			for _, d := range found.Drift {
				remedies = append(remedies, d.Remedy)
			}
			require.Contains(t, remedies, c.remedy)
			require.Equal(t, c.revives, found.MayRevive())

			require.NoError(t, found.Mend(t.Context()))
			after := w.inspect()
			require.Empty(t, after.Drift)
			require.Empty(t, after.Gone)
			require.Equal(t, w.cluster.Infra, after.Infra)
			require.Equal(t, 3, after.Members)
			require.Equal(t, w.nodes[0].PrivateIPv4, got(w.console.Server.GetByID(t.Context(), w.server().ID)).PrivateNet[0].IP.String())
		})
	}
}

func TestInspectTellsTheGoneFromTheStray(t *testing.T) {
	w := newWorld(t, 1000).build()
	require.NoError(t, w.hetzner().RemoveServer(t.Context(), w.nodes[0]))
	stray := w.nodes[1]
	w.nodes = w.nodes[:1]
	found := w.inspect()
	require.Equal(t, []string{"c-cp-1"}, found.Gone)
	stray.PlacementGroup = ""
	require.Equal(t, []state.Node{stray}, found.Strays)

	_, err := w.hetzner().Inspect(t.Context(), w.cluster, w.nodes, "another")
	require.ErrorIs(t, err, cloud.ErrDeposed)
}

func TestNothingIsListedWithoutASelector(t *testing.T) {
	w := newWorld(t, 1000).build()
	got(w.console.PlacementGroup.Create(t.Context(), hcloud.PlacementGroupCreateOpts{Name: "foreign", Type: hcloud.PlacementGroupTypeSpread}))
	all := w.api.Inventory("main")

	w.cluster.ID = ""
	w.sweep()
	require.Equal(t, all, w.api.Inventory("main"), "a cluster without an ID owns nothing")
	w.cluster.ID = "id-1"
	w.sweep()
	require.Equal(t, all[len(all)-1:], w.api.Inventory("main"))

	for _, read := range w.readsSoFar() {
		if query := read.Query(); path.Dir(read.Path) == "/v1" && read.Path != "/v1/actions" {
			require.NotEmpty(t, query.Get("label_selector")+query.Get("name"), read)
		}
	}
}

func (w *world) sweep() {
	c, ctx := w.hetzner(), w.Context()
	links := must(c.Links(ctx))
	must(c.Resources(ctx, links))
	must(c.Clusters(ctx))
	for _, kind := range []cloud.Kind{cloud.Server, cloud.LoadBalancer, cloud.Firewall, cloud.PlacementGroup, cloud.SSHKey, cloud.Network} {
		require.NoError(w, c.Remove(ctx, kind))
	}
	require.NoError(w, c.RemoveControllerResources(ctx, links))
	require.NoError(w, c.Prune(ctx, state.Infra{}))
}
