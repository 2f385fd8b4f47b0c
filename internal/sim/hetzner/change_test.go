package hetzner_test

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/hetzner"
)

func balancerOptions(name string, n *hcloud.Network) hcloud.LoadBalancerCreateOpts {
	return hcloud.LoadBalancerCreateOpts{Name: name, LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"}, NetworkZone: "eu-central", Network: n}
}

func (w *world) balancer(name string, n *hcloud.Network) *hcloud.LoadBalancer {
	result := got(w.LoadBalancer.Create(w.ctx, balancerOptions(name, n)))
	w.wait(result.Action)
	return w.rereadBalancer(result.LoadBalancer)
}

func (w *world) rereadBalancer(lb *hcloud.LoadBalancer) *hcloud.LoadBalancer {
	return got(w.LoadBalancer.GetByID(w.ctx, lb.ID))
}

func at(ip net.IP, port int) netip.AddrPort {
	return netip.MustParseAddrPort(fmt.Sprint(ip, ":", port))
}

// greet answers every connection to an address with a word.
func (w *world) greet(address netip.AddrPort, word string) {
	listener := must(w.hardware.Listen(address))
	w.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, word)
			_ = conn.Close()
		}
	}()
}

// hears waits until an address answers with a word; "" is no answer.
func (w *world) hears(address netip.AddrPort, word string) {
	w.Helper()
	require.Eventually(w, func() bool {
		conn, err := w.hardware.Dial(w.ctx, address)
		if err != nil {
			return word == ""
		}
		defer func() { _ = conn.Close() }()
		heard, _ := io.ReadAll(conn)
		return string(heard) == word
	}, time.Minute, 5*time.Millisecond)
}

func tcpService(listen, destination int) hcloud.LoadBalancerAddServiceOpts {
	return hcloud.LoadBalancerAddServiceOpts{
		Protocol: "tcp", ListenPort: &listen, DestinationPort: &destination, Proxyprotocol: new(false),
		HealthCheck: &hcloud.LoadBalancerAddServiceOptsHealthCheck{
			Protocol: "tcp", Port: &destination, Interval: new(3 * time.Second), Timeout: new(time.Second), Retries: new(1),
		},
	}
}

func TestEveryKindTakesANewNameAndLabels(t *testing.T) {
	w := newWorld(t)
	w.server("web", labelled(map[string]string{"old": "gone"}))
	w.balancer("lb", w.network("net"))
	w.firewall("wall")
	w.group("group", nil)
	w.key("key")
	w.wait(got(w.Volume.Create(w.ctx, hcloud.VolumeCreateOpts{Name: "data", Size: 10, Location: &hcloud.Location{Name: "fsn1"}})).Action)

	want := w.api.Inventory("main")
	require.Len(t, want, 9)
	for i, r := range want {
		path, name := fmt.Sprintf("/%ss/%d", r.Kind, r.ID), fmt.Sprint("renamed-", i)
		require.Regexp(t, "^invalid_input", w.send("PUT", path, `{"labels":{"a":"b c"}}`), r.Kind)
		require.Equal(t, ": ", w.send("PUT", path, `{"labels":{"team":"web"}}`), r.Kind)
		require.Equal(t, ": ", w.send("PUT", path, `{"name":"`+name+`"}`), r.Kind)
		want[i].Name, want[i].Labels = name, map[string]string{"team": "web"}
	}
	require.Equal(t, want, w.api.Inventory("main"))
	require.Equal(t, "uniqueness_error", code(w.Server.Update(w.ctx, w.server("other"), hcloud.ServerUpdateOpts{Name: "renamed-0"})))
}

func TestSelectorsFollowALabelChange(t *testing.T) {
	w := newWorld(t)
	server, lb := w.server("web"), w.balancer("lb", nil)
	byLabel := []hcloud.FirewallResource{{Type: "label_selector", LabelSelector: &hcloud.FirewallResourceLabelSelector{Selector: "role=web"}}}
	w.wait(got(w.Firewall.ApplyResources(w.ctx, w.firewall("wall"), byLabel))...)
	w.wait(got(w.LoadBalancer.AddService(w.ctx, lb, tcpService(80, 8080))))
	w.wait(got(w.LoadBalancer.AddLabelSelectorTarget(w.ctx, lb, hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: "role=web"})))
	w.greet(at(server.PublicNet.IPv4.IP, 8080), "web")
	ssh := hetzner.Packet{Protocol: "tcp", Source: netip.MustParseAddr("192.0.2.7"), Destination: at(server.PublicNet.IPv4.IP, 22).Addr(), Port: 22}

	got(w.Server.Update(w.ctx, server, hcloud.ServerUpdateOpts{Labels: map[string]string{"role": "web"}}))
	require.False(t, w.api.Admits(ssh))
	w.hears(at(lb.PublicNet.IPv4.IP, 80), "web")

	got(w.Server.Update(w.ctx, server, hcloud.ServerUpdateOpts{Labels: map[string]string{}}))
	require.True(t, w.api.Admits(ssh))
	w.hears(at(lb.PublicNet.IPv4.IP, 80), "")
}

func TestServicesAndTargetsChangeWhileALoadBalancerRuns(t *testing.T) {
	w := newWorld(t)
	server, lb := w.server("web"), w.balancer("lb", nil)
	w.greet(at(server.PublicNet.IPv4.IP, 1), "one")
	w.greet(at(server.PublicNet.IPv4.IP, 2), "two")
	http, https := at(lb.PublicNet.IPv4.IP, 80), at(lb.PublicNet.IPv4.IP, 443)
	target := hcloud.LoadBalancerAddServerTargetOpts{Server: server}

	w.wait(got(w.LoadBalancer.AddServerTarget(w.ctx, lb, target)))
	require.Equal(t, "target_already_defined", code(w.LoadBalancer.AddServerTarget(w.ctx, lb, target)))
	w.wait(got(w.LoadBalancer.AddService(w.ctx, lb, tcpService(80, 1))))
	require.Equal(t, "source_port_already_used", code(w.LoadBalancer.AddService(w.ctx, lb, tcpService(80, 2))))
	w.hears(http, "one")
	w.wait(got(w.LoadBalancer.AddService(w.ctx, lb, tcpService(443, 2))))
	require.EqualValues(t, "healthy", w.rereadBalancer(lb).Targets[0].HealthStatus[0].Status)

	tooFast := hcloud.LoadBalancerUpdateServiceOpts{HealthCheck: &hcloud.LoadBalancerUpdateServiceOptsHealthCheck{Interval: new(time.Second)}}
	require.Equal(t, "invalid_input", code(w.LoadBalancer.UpdateService(w.ctx, lb, 80, tooFast)))
	w.wait(got(w.LoadBalancer.UpdateService(w.ctx, lb, 80, hcloud.LoadBalancerUpdateServiceOpts{DestinationPort: new(2)})))
	require.Equal(t, 1, w.rereadBalancer(lb).Services[0].HealthCheck.Port)
	w.hears(http, "two")

	w.wait(got(w.LoadBalancer.DeleteService(w.ctx, lb, 80)))
	require.Equal(t, "not_found", code(w.LoadBalancer.DeleteService(w.ctx, lb, 80)))
	w.hears(http, "")
	w.hears(https, "two")

	w.wait(got(w.LoadBalancer.RemoveServerTarget(w.ctx, lb, server)))
	require.Equal(t, "not_found", code(w.LoadBalancer.RemoveServerTarget(w.ctx, lb, server)))
	w.hears(https, "")

	w.wait(got(w.LoadBalancer.ChangeProtection(w.ctx, lb, hcloud.LoadBalancerChangeProtectionOpts{Delete: new(true)})))
	require.Equal(t, "protected", code(w.LoadBalancer.DeleteWithResult(w.ctx, lb)))
}

func TestLoadBalancerJoinsAndLeavesANetwork(t *testing.T) {
	w := newWorld(t)
	network := w.network("net")
	server, lb := w.server("web", in(network), labelled(map[string]string{"web": ""})), w.balancer("lb", nil)
	w.greet(at(server.PrivateNet[0].IP, 1), "web")
	w.wait(got(w.LoadBalancer.AddService(w.ctx, lb, tcpService(80, 1))))
	target := hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: "web", UsePrivateIP: new(true)}
	require.Equal(t, "load_balancer_not_attached_to_network", code(w.LoadBalancer.AddLabelSelectorTarget(w.ctx, lb, target)))

	attach := hcloud.LoadBalancerAttachToNetworkOpts{Network: network, IP: net.ParseIP("10.0.0.200")}
	w.wait(got(w.LoadBalancer.AttachToNetwork(w.ctx, lb, attach)))
	require.Equal(t, "load_balancer_already_attached", code(w.LoadBalancer.AttachToNetwork(w.ctx, lb, attach)))
	w.wait(got(w.LoadBalancer.AddLabelSelectorTarget(w.ctx, lb, target)))
	w.hears(at(attach.IP, 80), "web")

	w.wait(got(w.LoadBalancer.DetachFromNetwork(w.ctx, lb, hcloud.LoadBalancerDetachFromNetworkOpts{Network: network})))
	require.Empty(t, w.rereadBalancer(lb).PrivateNet)
	require.Empty(t, w.rereadBalancer(lb).Targets[0].Targets)
	w.hears(at(attach.IP, 80), "")
}

func TestServerJoinsAndLeavesANetwork(t *testing.T) {
	w := newWorld(t)
	network, server, rival := w.network("net"), w.server("web"), w.server("rival")
	w.wait(got(w.Network.AddSubnet(w.ctx, network, hcloud.NetworkAddSubnetOpts{Subnet: subnet("10.0.1.0/24")})))
	attach := func(s *hcloud.Server, ip string) (*hcloud.Action, *hcloud.Response, error) {
		return w.Server.AttachToNetwork(w.ctx, s, hcloud.ServerAttachToNetworkOpts{Network: network, IP: net.ParseIP(ip), IPRange: cidr("10.0.0.0/24")})
	}
	for ip, want := range map[string]string{"10.0.0.1": "ip_not_available", "10.0.0.255": "ip_not_available", "10.0.1.5": "invalid_input"} {
		require.Equal(t, want, code(attach(server, ip)), ip)
	}

	w.hardware.gate.Lock()
	attaching := got(attach(server, ""))
	shown, refusal := w.reread(server).PrivateNet, code(attach(rival, "10.0.0.2"))
	w.hardware.gate.Unlock()
	require.Empty(t, shown)
	require.Equal(t, "ip_not_available", refusal)
	w.wait(attaching)
	require.Equal(t, "10.0.0.2", w.reread(server).PrivateNet[0].IP.String())
	require.Equal(t, "server_already_attached", code(attach(server, "")))

	detach := hcloud.ServerDetachFromNetworkOpts{Network: network}
	w.wait(got(w.Server.DetachFromNetwork(w.ctx, server, detach)))
	require.Equal(t, "not_found", code(w.Server.DetachFromNetwork(w.ctx, server, detach)))
	w.inject("failed-action:command=attach_to_network")
	require.Error(t, w.Action.WaitFor(w.ctx, got(attach(rival, ""))))
	require.Empty(t, got(w.Network.GetByID(w.ctx, network.ID)).Servers)
}

func TestNetworkHoldsAHundredMembers(t *testing.T) {
	w := newWorld(t, func(c *hetzner.Config) { c.Hardware = nil })
	network, outsider := w.network("net"), w.server("outsider")
	lb := w.balancer("lb", network)
	for i := range 99 {
		got(w.Server.Create(w.ctx, serverOptions(fmt.Sprint("web-", i), in(network))))
	}
	attach := hcloud.ServerAttachToNetworkOpts{Network: network}
	require.Equal(t, "resource_limit_exceeded", code(w.Server.Create(w.ctx, serverOptions("more", in(network)))))
	require.Equal(t, "resource_limit_exceeded", code(w.LoadBalancer.Create(w.ctx, balancerOptions("more", network))))
	require.Equal(t, "resource_limit_exceeded", code(w.Server.AttachToNetwork(w.ctx, outsider, attach)))

	w.wait(got(w.LoadBalancer.DeleteWithResult(w.ctx, lb)).Action)
	w.wait(got(w.Server.AttachToNetwork(w.ctx, outsider, attach)))
}
