package vnet_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/proxy"

	"github.com/slipway/slipway/internal/sim/vnet"
)

// greeter starts a host that tells callers on ports 22 and 2379 its public address.
func greeter(t *testing.T, network *vnet.Network, public, private string, networkID int64) *vnet.Host {
	host := network.NewHost(vnet.Addresses{Public: netip.MustParseAddr(public), Private: netip.MustParseAddr(private), NetworkID: networkID})
	host.Up()
	t.Cleanup(host.Remove)
	for _, port := range []uint16{22, 2379} {
		listener, err := host.Listen(port)
		require.NoError(t, err)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_, _ = io.WriteString(conn, public)
				_ = conn.Close()
			}
		}()
	}
	return host
}

func onlySSHAndWeb(_ netip.Addr, to netip.AddrPort) bool { return to.Port() == 22 || to.Port() == 80 }

// outcome dials, and returns the greeting, "refused", "unreachable" or "dropped".
func outcome(t *testing.T, want string, dial func(context.Context) (net.Conn, error)) string {
	patience := time.Minute
	if want == "dropped" {
		patience = 50 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := dial(ctx)
	switch {
	case err == nil:
		greeting, err := io.ReadAll(conn)
		require.NoError(t, err)
		return string(greeting)
	case strings.Contains(err.Error(), "refused"):
		return "refused"
	case strings.Contains(err.Error(), "unreachable"):
		return "unreachable"
	case strings.Contains(err.Error(), "timeout"), strings.Contains(err.Error(), "deadline"):
		return "dropped"
	}
	return err.Error()
}

func TestHostsReachWhatTheirAddressesAllow(t *testing.T) {
	network := vnet.New(onlySSHAndWeb)
	caller := greeter(t, network, "127.1.0.2", "10.0.0.2", 1)
	greeter(t, network, "127.1.0.3", "10.0.0.3", 1)
	greeter(t, network, "127.1.0.4", "10.0.0.3", 2)
	greeter(t, network, "127.1.0.5", "10.0.0.5", 2)
	greeter(t, network, "127.1.0.6", "10.0.0.6", 1).Down()

	for address, want := range map[string]string{
		"127.0.0.1:2379": "127.1.0.2",
		"10.0.0.3:2379":  "127.1.0.3",
		"127.1.0.4:22":   "127.1.0.4",
		"10.0.0.3:80":    "refused",
		"127.1.0.3:2379": "dropped",
		"10.0.0.5:22":    "dropped",
		"10.0.0.6:22":    "dropped",
	} {
		dial := func(ctx context.Context) (net.Conn, error) { return caller.Dial(ctx, netip.MustParseAddrPort(address)) }
		require.Equal(t, want, outcome(t, want, dial), address)
	}
}

func TestProxyReachesOnlyPublicAddressesOfItsNetwork(t *testing.T) {
	network := vnet.New(onlySSHAndWeb)
	greeter(t, network, "127.1.0.2", "10.0.0.2", 1)
	server, err := network.StartProxy()
	require.NoError(t, err)
	defer func() { require.NoError(t, server.Close()) }()
	realSocket := strings.TrimPrefix(server.URL(), "socks5://")
	client, err := proxy.SOCKS5("tcp", realSocket, nil, nil)
	require.NoError(t, err)

	for address, want := range map[string]string{
		"127.1.0.2:22":   "127.1.0.2",
		"127.1.0.2:80":   "refused",
		"127.1.0.2:2379": "dropped",
		"10.0.0.2:22":    "unreachable",
		realSocket:       "dropped",
	} {
		dial := func(ctx context.Context) (net.Conn, error) {
			return client.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
		}
		require.Equal(t, want, outcome(t, want, dial), address)
	}
}

func TestConnectionsBufferTimeOutAndAreCut(t *testing.T) {
	network := vnet.New(nil)
	address := netip.MustParseAddrPort("127.1.0.2:22")
	host := network.NewHost(vnet.Addresses{Public: address.Addr()})
	host.Up()
	listener, err := host.Listen(address.Port())
	require.NoError(t, err)
	client, err := network.Dial(t.Context(), address)
	require.NoError(t, err)
	server, err := listener.Accept()
	require.NoError(t, err)

	for _, conn := range []net.Conn{client, server} {
		_, err := io.WriteString(conn, "hello")
		require.NoError(t, err)
	}
	require.NoError(t, client.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	received, err := io.ReadAll(client)
	require.Equal(t, "hello", string(received))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	require.NoError(t, client.SetReadDeadline(time.Time{}))
	host.Cut(address.Port())
	_, err = io.ReadAll(client)
	require.ErrorIs(t, err, syscall.ECONNRESET)
	_, err = network.Dial(t.Context(), address)
	require.NoError(t, err, "the listener outlives a cut")
}

func TestAWaitingDialGetsThroughAFirewallThatOpens(t *testing.T) {
	packets := 0
	network := vnet.New(func(netip.Addr, netip.AddrPort) bool {
		packets++
		return packets > 1
	})
	greeter(t, network, "127.1.0.2", "10.0.0.2", 1)
	require.Equal(t, "127.1.0.2", outcome(t, "", func(ctx context.Context) (net.Conn, error) {
		return network.Dial(ctx, netip.MustParseAddrPort("127.1.0.2:22"))
	}))
}
