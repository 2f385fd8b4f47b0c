package hetzner_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/latency"
)

func TestServerIsLockedAndPreliminaryUntilCreated(t *testing.T) {
	w := newWorld(t)
	network, key := w.network("net"), w.key("key")
	w.hardware.gate.Lock()
	result := got(w.Server.Create(w.ctx, serverOptions("web", in(network), func(o *hcloud.ServerCreateOpts) {
		o.SSHKeys, o.UserData = []*hcloud.SSHKey{key}, "#cloud-config\n"
	})))
	running := must(w.Server.Action.AllFor(w.ctx, result.Server, hcloud.ActionListOpts{Status: []hcloud.ActionStatus{"running"}}))
	refusals := []string{code(w.Server.Poweroff(w.ctx, result.Server)), code(w.Server.DeleteWithResult(w.ctx, result.Server))}
	w.hardware.gate.Unlock()

	require.Equal(t, hcloud.ServerStatusInitializing, result.Server.Status)
	require.Empty(t, result.Server.PrivateNet)
	require.Empty(t, result.RootPassword)
	require.Equal(t, []string{"locked", "locked"}, refusals)
	require.Len(t, running, 2)

	w.wait(running...)
	server := w.reread(result.Server)
	require.Equal(t, hcloud.ServerStatusRunning, server.Status)
	require.Equal(t, "disk", w.hardware.state(server.ID))
	require.Equal(t, "10.0.0.2", server.PrivateNet[0].IP.String())

	machine := must(w.api.FindServer("reader", "web"))
	require.Equal(t, []hetzner.Machine{machine}, w.api.Machines("main"))
	require.Equal(t, "#cloud-config\n", machine.UserData)
	require.Equal(t, []string{publicKey()}, machine.SSHKeys)
	require.Equal(t, server.PublicNet.IPv4.IP.String(), machine.PublicIPv4.String())
	require.Equal(t, server.PrivateNet[0].MACAddress, machine.Private.MAC.String())
	require.Equal(t, netip.MustParseAddr("10.0.0.1"), machine.Private.Gateway)
}

func TestWaitsAreSerial(t *testing.T) {
	w := newWorld(t, func(c *hetzner.Config) {
		c.Profile = latency.Profile{APIRequest: time.Second, ServerCreate: 11 * time.Second, PowerOn: 5 * time.Second}
	})
	start := time.Now()
	w.server("web")
	require.GreaterOrEqual(t, time.Since(start), 170*time.Millisecond)
}

func TestRescueHoldsForOneBoot(t *testing.T) {
	w := newWorld(t)
	server := w.server("web", func(o *hcloud.ServerCreateOpts) { o.StartAfterCreate = new(false) })
	require.Equal(t, hcloud.ServerStatusOff, server.Status)
	rescue := hcloud.ServerEnableRescueOpts{Type: "linux64", SSHKeys: []*hcloud.SSHKey{w.key("key")}}

	w.wait(got(w.Server.EnableRescue(w.ctx, server, rescue)).Action)
	require.True(t, w.reread(server).RescueEnabled)
	require.Equal(t, "off", w.hardware.state(server.ID))
	w.wait(got(w.Server.Poweron(w.ctx, server)))
	require.Equal(t, "rescue", w.hardware.state(server.ID))
	require.False(t, w.reread(server).RescueEnabled)
	w.wait(got(w.Server.Reset(w.ctx, server)))
	require.Equal(t, "disk", w.hardware.state(server.ID))

	w.wait(got(w.Server.EnableRescue(w.ctx, server, rescue)).Action)
	w.wait(got(w.Server.DisableRescue(w.ctx, server)))
	for range 2 {
		w.wait(got(w.Server.Poweroff(w.ctx, server)))
	}
	for range 2 {
		w.wait(got(w.Server.Poweron(w.ctx, server)))
	}
	require.Equal(t, "disk", w.hardware.state(server.ID))
}

func TestDeletedServerHoldsWhatItUsesUntilItsActionEnds(t *testing.T) {
	w := newWorld(t)
	network, firewall, group := w.network("net"), w.firewall("wall"), w.group("group", nil)
	before := w.api.Inventory("main")
	server := w.server("web", in(network), behind(firewall), func(o *hcloud.ServerCreateOpts) { o.PlacementGroup = group })
	addresses := must(w.PrimaryIP.All(w.ctx))
	require.Len(t, addresses, 2)
	require.Equal(t, "must_be_unassigned", deleteCode(w.PrimaryIP.Delete(w.ctx, addresses[0])))

	w.hardware.gate.Lock()
	deletion := got(w.Server.DeleteWithResult(w.ctx, server))
	listed := must(w.Server.All(w.ctx))
	refusals := []string{
		deleteCode(w.Firewall.Delete(w.ctx, firewall)), deleteCode(w.PlacementGroup.Delete(w.ctx, group)), code(w.Server.DeleteWithResult(w.ctx, server)),
	}
	w.hardware.gate.Unlock()
	require.Empty(t, listed)
	require.Equal(t, []string{"resource_in_use", "resource_in_use", "not_found"}, refusals)

	w.wait(deletion.Action)
	require.Equal(t, "destroyed", w.hardware.state(server.ID))
	require.Equal(t, before, w.api.Inventory("main"))
	require.Equal(t, accepted, deleteCode(w.Firewall.Delete(w.ctx, firewall)))
	require.Equal(t, accepted, deleteCode(w.PlacementGroup.Delete(w.ctx, group)))

	successor := w.server("web", in(network))
	require.Equal(t, server.PublicNet.IPv4.IP, successor.PublicNet.IPv4.IP)
	require.Equal(t, server.PrivateNet[0].IP, successor.PrivateNet[0].IP)
}

func TestSpreadGroupTakesTenServers(t *testing.T) {
	w := newWorld(t)
	group := w.group("group", nil)
	grouped := func(o *hcloud.ServerCreateOpts) { o.PlacementGroup = group }
	addresses := map[string]bool{}
	for i := range 10 {
		public := got(w.Server.Create(w.ctx, serverOptions(fmt.Sprint("web-", i), grouped))).Server.PublicNet
		addresses[public.IPv4.IP.String()], addresses[public.IPv6.Network.String()] = true, true
	}
	require.Len(t, addresses, 20)
	require.Equal(t, "service_error", code(w.Server.Create(w.ctx, serverOptions("eleventh", grouped))))
}

func TestProtectionBlocksDelete(t *testing.T) {
	w := newWorld(t)
	server, network := w.server("web"), w.network("net")
	protect := func(on bool) hcloud.ServerChangeProtectionOpts {
		return hcloud.ServerChangeProtectionOpts{Delete: &on, Rebuild: &on}
	}
	require.Equal(t, "invalid_input", code(w.Server.ChangeProtection(w.ctx, server, hcloud.ServerChangeProtectionOpts{Delete: new(true)})))
	w.wait(got(w.Server.ChangeProtection(w.ctx, server, protect(true))))
	w.wait(got(w.Network.ChangeProtection(w.ctx, network, hcloud.NetworkChangeProtectionOpts{Delete: new(true)})))
	require.Equal(t, "protected", code(w.Server.DeleteWithResult(w.ctx, server)))
	require.Equal(t, "protected", deleteCode(w.Network.Delete(w.ctx, network)))
	w.wait(got(w.Server.ChangeProtection(w.ctx, server, protect(false))))
	w.deleteServer(server)
}

func TestVolumeOutlivesItsServer(t *testing.T) {
	w := newWorld(t)
	server := w.server("web")
	attach := func(name string) *hcloud.Volume {
		result := got(w.Volume.Create(w.ctx, hcloud.VolumeCreateOpts{Name: name, Size: 10, Server: server}))
		w.wait(append(result.NextActions, result.Action)...)
		return result.Volume
	}
	kept, detached := attach("kept"), attach("detached")
	require.Equal(t, "service_error", deleteCode(w.Volume.Delete(w.ctx, detached)))
	w.wait(got(w.Volume.Detach(w.ctx, detached)))
	require.Equal(t, accepted, deleteCode(w.Volume.Delete(w.ctx, detached)))
	require.Equal(t, kept.ID, w.reread(server).Volumes[0].ID)

	w.deleteServer(server)
	volumes := must(w.Volume.All(w.ctx))
	require.Len(t, volumes, 1)
	require.Nil(t, volumes[0].Server)
}

func TestAShutdownOutlastsItsAction(t *testing.T) {
	w := newWorld(t, func(c *hetzner.Config) { c.Profile = latency.Profile{ServiceRestart: time.Minute} })
	server := w.server("web")
	w.wait(got(w.Server.Shutdown(w.ctx, server)))
	require.Equal(t, hcloud.ServerStatusRunning, w.reread(server).Status)
	require.Eventually(t, func() bool { return w.reread(server).Status == hcloud.ServerStatusOff }, 10*time.Second, 20*time.Millisecond)
	require.Equal(t, "off", w.hardware.state(server.ID))
}
