package hetzner_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/hetzner"
)

func TestServersJoinTheLastSubnet(t *testing.T) {
	w := newWorld(t)
	network := w.network("net")
	require.Equal(t, "invalid_input", code(w.Network.AddSubnet(w.ctx, network, hcloud.NetworkAddSubnetOpts{Subnet: subnet("10.0.0.128/25")})))
	w.wait(got(w.Network.AddSubnet(w.ctx, network, hcloud.NetworkAddSubnetOpts{Subnet: subnet("10.0.16.0/30")})))
	server := w.server("first", in(network))
	w.server("second", in(network))
	require.Equal(t, "10.0.16.1", server.PrivateNet[0].IP.String())
	require.Equal(t, "10.0.0.1", got(w.Network.GetByID(w.ctx, network.ID)).Subnets[1].Gateway.String())
	require.Equal(t, "no_subnet_available", code(w.Server.Create(w.ctx, serverOptions("third", in(network)))))

	require.Equal(t, "service_error", code(w.Network.DeleteSubnet(w.ctx, network, hcloud.NetworkDeleteSubnetOpts{Subnet: subnet("10.0.16.0/30")})))
	w.wait(got(w.Network.DeleteSubnet(w.ctx, network, hcloud.NetworkDeleteSubnetOpts{Subnet: subnet("10.0.0.0/24")})))
	require.Equal(t, accepted, deleteCode(w.Network.Delete(w.ctx, network)))
	require.Empty(t, w.reread(server).PrivateNet)
}

func TestNetworkTakesOneChangeAtATime(t *testing.T) {
	w := newWorld(t, func(c *hetzner.Config) { c.Profile.OtherAction = time.Hour })
	network := w.network("net")
	got(w.Network.AddSubnet(w.ctx, network, hcloud.NetworkAddSubnetOpts{Subnet: subnet("10.0.1.0/24")}))
	require.Equal(t, "conflict", code(w.Network.AddSubnet(w.ctx, network, hcloud.NetworkAddSubnetOpts{Subnet: subnet("10.0.2.0/24")})))
	require.Equal(t, "conflict", code(w.Network.Update(w.ctx, network, hcloud.NetworkUpdateOpts{Name: "other"})))
}

func TestFirewallsFilterPublicAddressesOnly(t *testing.T) {
	w := newWorld(t)
	const office, elsewhere = "192.0.2.7", "198.51.100.7"
	offices := []net.IPNet{*cidr("192.0.2.0/24")}
	inbound := hcloud.FirewallRule{Direction: "in", Protocol: "tcp", Port: new("22-23"), SourceIPs: offices}
	firewall := w.firewall("wall", inbound)
	guarded := w.server("guarded", behind(firewall), in(w.network("net"))).PublicNet.IPv4.IP.String()
	open := w.server("open", labelled(map[string]string{"role": "web"})).PublicNet.IPv4.IP.String()
	admits := func(protocol, from, to string, port uint16) bool {
		return w.api.Admits(hetzner.Packet{Protocol: protocol, Source: netip.MustParseAddr(from), Destination: netip.MustParseAddr(to), Port: port})
	}

	require.True(t, admits("tcp", office, guarded, 23))
	require.False(t, admits("tcp", office, guarded, 24))
	require.False(t, admits("udp", office, guarded, 22))
	require.False(t, admits("tcp", elsewhere, guarded, 22))
	require.True(t, admits("tcp", "10.0.0.3", "10.0.0.2", 2379))
	require.True(t, admits("tcp", guarded, open, 80))

	outbound := hcloud.FirewallRule{Direction: "out", Protocol: "icmp", DestinationIPs: offices}
	w.wait(got(w.Firewall.SetRules(w.ctx, firewall, hcloud.FirewallSetRulesOpts{Rules: []hcloud.FirewallRule{outbound}}))...)
	require.False(t, admits("tcp", office, guarded, 22))
	require.False(t, admits("tcp", guarded, open, 80))
	require.True(t, admits("icmp", guarded, office, 0))

	byLabel := []hcloud.FirewallResource{{Type: "label_selector", LabelSelector: &hcloud.FirewallResourceLabelSelector{Selector: "role=web"}}}
	w.wait(got(w.Firewall.ApplyResources(w.ctx, firewall, byLabel))...)
	require.Equal(t, "firewall_already_applied", code(w.Firewall.ApplyResources(w.ctx, firewall, byLabel)))
	require.Len(t, got(w.Firewall.GetByID(w.ctx, firewall.ID)).AppliedTo[1].AppliedToResources, 1)
	require.False(t, admits("tcp", office, open, 80))
	w.wait(got(w.Firewall.RemoveResources(w.ctx, firewall, byLabel))...)
	require.True(t, admits("tcp", office, open, 80))
}

func TestLoadBalancerFollowsItsSelector(t *testing.T) {
	w := newWorld(t)
	network := w.network("net")
	before := w.api.Inventory("main")
	options := hcloud.LoadBalancerCreateOpts{
		Name: "api", LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"}, Location: &hcloud.Location{Name: "fsn1"},
		Targets: []hcloud.LoadBalancerCreateOptsTarget{{
			Type: "label_selector", LabelSelector: hcloud.LoadBalancerCreateOptsTargetLabelSelector{Selector: "role=api"}, UsePrivateIP: new(true),
		}},
		Services: []hcloud.LoadBalancerCreateOptsService{{
			Protocol: "tcp", ListenPort: new(443), DestinationPort: new(6443), Proxyprotocol: new(false),
			HealthCheck: &hcloud.LoadBalancerCreateOptsServiceHealthCheck{
				Protocol: "http", Port: new(6443), Interval: new(3 * time.Second), Timeout: new(time.Second), Retries: new(1),
				HTTP: &hcloud.LoadBalancerCreateOptsServiceHealthCheckHTTP{Domain: new("api.test"), Path: new("/readyz")},
			},
		}},
	}
	require.Equal(t, "load_balancer_not_attached_to_network", code(w.LoadBalancer.Create(w.ctx, options)))
	options.Network = network
	result := got(w.LoadBalancer.Create(w.ctx, options))
	w.wait(result.Action)
	reread := func() *hcloud.LoadBalancer { return got(w.LoadBalancer.GetByID(w.ctx, result.LoadBalancer.ID)) }
	awaitHealth := func(want string) {
		require.Eventually(t, func() bool { return string(reread().Targets[0].Targets[0].HealthStatus[0].Status) == want }, time.Minute, 5*time.Millisecond)
	}

	member, bystander := w.server("member", in(network), labelled(map[string]string{"role": "api"})), w.server("bystander", in(network))
	require.Len(t, reread().Targets[0].Targets, 1)
	awaitHealth("unhealthy")
	backend := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "member") })}
	go func() { _ = backend.Serve(must(w.hardware.Listen(at(member.PrivateNet[0].IP, 6443)))) }()
	defer func() { _ = backend.Close() }()
	awaitHealth("healthy")

	lb := reread()
	for _, address := range []netip.AddrPort{at(lb.PublicNet.IPv4.IP, 443), at(lb.PrivateNet[0].IP, 443)} {
		transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return w.hardware.Dial(ctx, address) }}
		response := must((&http.Client{Transport: transport}).Get("http://api.test/"))
		require.Equal(t, "member", string(must(io.ReadAll(response.Body))))
		require.NoError(t, response.Body.Close())
	}

	w.deleteServer(member)
	w.deleteServer(bystander)
	require.Empty(t, reread().Targets[0].Targets)
	w.wait(got(w.LoadBalancer.DeleteWithResult(w.ctx, lb)).Action)
	require.Equal(t, before, w.api.Inventory("main"))
}

func TestLoadBalancerTargetsAServerByID(t *testing.T) {
	w := newWorld(t, func(c *hetzner.Config) { c.Hardware = nil })
	server := w.server("web")
	target := hcloud.LoadBalancerCreateOptsTarget{Type: "server", Server: hcloud.LoadBalancerCreateOptsTargetServer{Server: server}, UsePrivateIP: new(true)}
	options := hcloud.LoadBalancerCreateOpts{
		Name: "web", LoadBalancerType: &hcloud.LoadBalancerType{ID: 1}, NetworkZone: "eu-central", Network: w.network("net"),
		Targets: []hcloud.LoadBalancerCreateOptsTarget{target},
	}
	require.Equal(t, "resolve_cloud_private_targets_error", code(w.LoadBalancer.Create(w.ctx, options)))
	options.Targets[0].UsePrivateIP = new(false)
	result := got(w.LoadBalancer.Create(w.ctx, options))
	w.wait(result.Action)
	require.Equal(t, server.ID, result.LoadBalancer.Targets[0].Server.Server.ID)
	require.Len(t, got(w.Network.GetByName(w.ctx, "net")).LoadBalancers, 1)
	w.deleteServer(server)
	require.Empty(t, must(w.LoadBalancer.All(w.ctx))[0].Targets)
}
