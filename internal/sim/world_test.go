package sim_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/proxy"

	"github.com/slipway/slipway/internal/sim"
)

func start(t *testing.T, options sim.Options) *sim.World {
	options.Speed = 1000
	world, err := sim.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, world.Close()) })
	return world
}

func client(world *sim.World, token string) *hcloud.Client {
	return hcloud.NewClient(hcloud.WithEndpoint(world.Settings.Endpoint), hcloud.WithToken(token))
}

// createServer makes a server behind a firewall with one open port, and returns its address.
func createServer(t *testing.T, cloud *hcloud.Client, name, openPort string) net.IP {
	_, anywhere, _ := net.ParseCIDR("0.0.0.0/0")
	firewall, _, err := cloud.Firewall.Create(t.Context(), hcloud.FirewallCreateOpts{
		Name:  name,
		Rules: []hcloud.FirewallRule{{Direction: "in", Protocol: "tcp", Port: &openPort, SourceIPs: []net.IPNet{*anywhere}}},
	})
	require.NoError(t, err)
	created, _, err := cloud.Server.Create(t.Context(), hcloud.ServerCreateOpts{
		Name: name, ServerType: &hcloud.ServerType{Name: "cpx22"}, Image: &hcloud.Image{Name: "ubuntu-24.04"},
		Firewalls: []*hcloud.ServerCreateFirewall{{Firewall: *firewall.Firewall}},
	})
	require.NoError(t, err)
	return created.Server.PublicNet.IPv4.IP
}

func answersSSH(t *testing.T, world *sim.World, address net.IP) bool {
	proxyURL, err := url.Parse(world.Settings.Proxy)
	require.NoError(t, err)
	dialer, err := proxy.FromURL(proxyURL, nil)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	conn, err := dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", fmt.Sprint(address, ":22"))
	if err != nil {
		return false
	}
	defer func() { require.NoError(t, conn.Close()) }()
	banner, _ := bufio.NewReader(conn).ReadString('-')
	return banner == "SSH-"
}

func TestOnlyABootedServerWithAnOpenPortAnswers(t *testing.T) {
	world := start(t, sim.Options{})
	require.NoError(t, world.Inject("never-boots:server=dead"))
	cloud := client(world, world.Settings.Token)
	dead, closed, open := createServer(t, cloud, "dead", "22"), createServer(t, cloud, "closed", "80"), createServer(t, cloud, "open", "22")

	require.Eventually(t, func() bool { return answersSSH(t, world, open) }, 30*time.Second, 10*time.Millisecond)
	require.False(t, answersSSH(t, world, closed))
	require.False(t, answersSSH(t, world, dead))
}

func TestTokensLeadToTheirOwnProjects(t *testing.T) {
	world := start(t, sim.Options{Projects: []string{"other"}})
	createServer(t, client(world, world.Token("other")), "foreign", "22")
	require.NotEmpty(t, world.API.Inventory("other"))
	require.Empty(t, world.Inventory())

	_, _, err := client(world, world.Settings.ReadOnlyToken).Firewall.Create(t.Context(), hcloud.FirewallCreateOpts{Name: "new"})
	require.True(t, hcloud.IsError(err, "token_readonly"), err)
}

func TestFaultsReachThePartThatTheyAreAbout(t *testing.T) {
	world := start(t, sim.Options{})

	require.NoError(t, world.Inject("error:code=forbidden,path=/servers"))
	_, err := client(world, world.Settings.Token).Server.All(t.Context())
	require.True(t, hcloud.IsError(err, hcloud.ErrorCodeForbidden), err)

	const badRelease = "bad-release:server=*-web-1,version=v1.36.3+k3s1"
	require.NoError(t, world.Inject(badRelease))
	require.NoError(t, world.Lift(badRelease))
	require.Error(t, world.Lift(badRelease))

	require.NoError(t, world.Inject("missing-download:file=catalog.yaml"))
	_, err = world.Mirror.Get(world.Settings.Catalog)
	require.Error(t, err)
}
