package balancer_test

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/balancer"
)

// host maps a load balancer's address, and its targets', to loopback ports.
type host struct {
	front   string
	targets map[netip.Addr]string
	closed  bool
}

func (h *host) Listen(netip.AddrPort) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		h.front = listener.Addr().String()
	}
	return listener, err
}

func (h *host) Dial(_ context.Context, target netip.AddrPort) (net.Conn, error) {
	return net.Dial("tcp", h.targets[target.Addr()])
}

func (h *host) Close() error {
	h.closed = true
	return nil
}

// serve adds an HTTPS target that says its name, with the status that status returns.
func (h *host) serve(t *testing.T, name string, status func() int) balancer.Target {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status())
		_, _ = io.WriteString(w, name)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	address := netip.AddrFrom4([4]byte{10, 0, 0, byte(3 + len(h.targets))})
	h.targets[address] = server.Listener.Addr().String()
	return balancer.Target{ServerID: 1, Address: address}
}

func (h *host) start(t *testing.T, retries int, check *balancer.HTTPCheck, targets ...balancer.Target) *balancer.Balancer {
	b, err := balancer.Start(h, balancer.Config{
		Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.2")}, Speed: 300,
		Services: []balancer.Service{{ListenPort: 443, DestinationPort: 6443, Check: balancer.Check{
			Port: 6443, Interval: 3 * time.Second, Timeout: time.Hour, Retries: retries, HTTP: check,
		}}},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	b.SetTargets(targets)
	return b
}

// ask returns who answers each of four connections: "" if nobody does.
func (h *host) ask() (names []string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for range 4 {
		var name []byte
		if response, err := client.Get("https://" + h.front); err == nil {
			name, _ = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		names = append(names, string(name))
	}
	return names
}

func newHost() *host { return &host{targets: map[netip.Addr]string{}} }

func always(status int) func() int { return func() int { return status } }

func await(t *testing.T, b *balancer.Balancer, target balancer.Target, want balancer.Health) {
	t.Helper()
	require.Eventually(t, func() bool { return b.Health(target, 443) == want }, 10*time.Second, time.Millisecond)
}

func TestOnlyHealthyTargetsGetConnections(t *testing.T) {
	h := newHost()
	var status atomic.Int32
	status.Store(500)
	steady, flaky := h.serve(t, "steady", always(200)), h.serve(t, "flaky", func() int { return int(status.Load()) })
	b := h.start(t, 1, &balancer.HTTPCheck{Path: "/readyz", TLS: true}, steady, flaky)
	await(t, b, steady, balancer.Healthy)
	await(t, b, flaky, balancer.Unhealthy)
	require.Equal(t, []string{"steady", "steady", "steady", "steady"}, h.ask())

	status.Store(200)
	await(t, b, flaky, balancer.Healthy)
	require.ElementsMatch(t, []string{"steady", "flaky", "steady", "flaky"}, h.ask())

	b.SetTargets([]balancer.Target{flaky})
	require.Equal(t, []string{"flaky", "flaky", "flaky", "flaky"}, h.ask())
	b.SetTargets(nil)
	require.Equal(t, []string{"", "", "", ""}, h.ask())
}

func TestChecks(t *testing.T) {
	for name, tc := range map[string]struct {
		check *balancer.HTTPCheck
		want  balancer.Health
	}{
		"tcp only connects":    {nil, balancer.Healthy},
		"default status codes": {&balancer.HTTPCheck{Path: "/", TLS: true}, balancer.Unhealthy},
		"listed status code":   {&balancer.HTTPCheck{Path: "/", TLS: true, StatusCodes: []string{"200", "401"}}, balancer.Healthy},
		"status pattern":       {&balancer.HTTPCheck{Path: "/", TLS: true, StatusCodes: []string{"4??"}, Response: "who"}, balancer.Healthy},
		"wrong body":           {&balancer.HTTPCheck{Path: "/", TLS: true, StatusCodes: []string{"401"}, Response: "ok"}, balancer.Unhealthy},
		"plain HTTP to TLS":    {&balancer.HTTPCheck{Path: "/", StatusCodes: []string{"401"}}, balancer.Unhealthy},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost()
			target := h.serve(t, "who are you", always(401))
			await(t, h.start(t, 1, tc.check, target), target, tc.want)
		})
	}
}

func TestHealthChangesOnlyAfterRetriesInARow(t *testing.T) {
	h := newHost()
	statuses := make(chan int)
	target := h.serve(t, "", func() int { return max(<-statuses, 200) })
	b := h.start(t, 3, &balancer.HTTPCheck{Path: "/", TLS: true}, target)
	for _, status := range []int{200, 200, 500, 200, 200, 500} {
		statuses <- status
		require.Equal(t, balancer.Unknown, b.Health(target, 443))
	}
	close(statuses)
	await(t, b, target, balancer.Healthy)
}

func TestCloseCutsOpenConnections(t *testing.T) {
	h := newHost()
	target := h.serve(t, "", always(200))
	b := h.start(t, 1, nil, target)
	await(t, b, target, balancer.Healthy)
	conn, err := tls.Dial("tcp", h.front, &tls.Config{InsecureSkipVerify: true})
	require.NoError(t, err)
	require.NoError(t, b.Close())
	_, err = conn.Read(make([]byte, 1))
	require.Error(t, err)
	require.True(t, h.closed)
}
