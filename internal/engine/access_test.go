package engine

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

func TestOnlyTheOwnerGetsIn(t *testing.T) {
	e := newEngine(t)
	info := ensure(t, e)
	startGreeting(t, dial(t, e, info), "private-greeting")

	t.Run("files", func(t *testing.T) {
		require.NoError(t, filepath.Walk(e.Home, func(path string, file os.FileInfo, err error) error {
			require.NoError(t, err)
			require.Zero(t, file.Mode().Perm()&0o077, path)
			return nil
		}))
	})

	t.Run("Temporal's ports", func(t *testing.T) {
		owner, err := e.clientTLS()
		require.NoError(t, err)
		anonymous, stranger := owner.Clone(), owner.Clone()
		anonymous.Certificates = nil
		stranger.Certificates = strangerIdentity(t)

		for _, address := range temporalAddresses(t, info) {
			require.Equal(t, codes.OK, checkHealth(t, address, credentials.NewTLS(owner)), address)
			for _, caller := range []credentials.TransportCredentials{
				insecure.NewCredentials(), credentials.NewTLS(anonymous), credentials.NewTLS(stranger),
			} {
				require.Equal(t, codes.Unavailable, checkHealth(t, address, caller), address)
			}
		}
	})

	t.Run("exports", func(t *testing.T) {
		exports, err := e.Exports(info)
		require.NoError(t, err)
		for _, export := range exports {
			key, value, _ := strings.Cut(export, "=")
			t.Setenv(key, value)
		}
		options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: true})
		require.NoError(t, err)
		temporal, err := client.DialContext(t.Context(), options)
		require.NoError(t, err)
		defer temporal.Close()
		_, err = temporal.DescribeWorkflowExecution(t.Context(), "private-greeting", "")
		require.NoError(t, err)
	})

	t.Run("UI", func(t *testing.T) { testUI(t, e, info) })
}

func testUI(t *testing.T, e Engine, info Info) {
	const workflows = "/api/v1/namespaces/default/workflows"
	login, err := e.LoginURL(info)
	require.NoError(t, err)
	owner, stranger := newBrowser(t), newBrowser(t)

	owner.expect(http.StatusOK, http.MethodGet, login)
	owner.expect(http.StatusOK, http.MethodGet, login)
	stranger.expect(http.StatusUnauthorized, http.MethodGet, login)
	stranger.expect(http.StatusUnauthorized, http.MethodGet, info.UI+loginPath+"?ticket="+uiKey("another key").ticket("nonce"))

	for _, path := range []string{"/", "/render", "/api/v1/settings", workflows, workflows + "/private-greeting/history"} {
		owner.expect(http.StatusOK, http.MethodGet, info.UI+path)
		stranger.expect(http.StatusUnauthorized, http.MethodGet, info.UI+path)
		stranger.expect(http.StatusUnauthorized, http.MethodGet, info.UI+path,
			"Cookie", "slipway-"+info.UI[strings.LastIndex(info.UI, ":")+1:]+"=guess")
	}
	require.Eventually(t, func() bool {
		return strings.Contains(owner.expect(http.StatusOK, http.MethodGet, info.UI+workflows), "private-greeting")
	}, time.Minute, pollInterval)

	signal := info.UI + workflows + "/private-greeting/signal/other"
	owner.expect(http.StatusOK, http.MethodPost, signal, "Sec-Fetch-Site", "same-origin")
	owner.expect(http.StatusForbidden, http.MethodPost, signal, "Sec-Fetch-Site", "same-site")
	owner.expect(http.StatusForbidden, http.MethodPost, signal, "Origin", "http://127.0.0.1:1")
	owner.expect(http.StatusForbidden, http.MethodGet, info.UI+workflows, "Host", "rebound.example.com")
}

func TestClientRefusesAnImpostor(t *testing.T) {
	t.Parallel()
	e := Engine{Home: t.TempDir()}
	require.NoError(t, e.ensureIdentity())
	impostor := httptest.NewUnstartedServer(http.NotFoundHandler())
	impostor.EnableHTTP2 = true
	impostor.TLS = &tls.Config{Certificates: strangerIdentity(t)}
	impostor.StartTLS()
	defer impostor.Close()

	options, err := e.ClientOptions(Info{Address: impostor.Listener.Addr().String()})
	require.NoError(t, err)
	_, err = client.DialContext(t.Context(), options)
	require.ErrorContains(t, err, "unknown authority")
}

// strangerIdentity is the credential of another user's engine.
func strangerIdentity(t *testing.T) []tls.Certificate {
	t.Helper()
	other := Engine{Home: t.TempDir()}
	require.NoError(t, other.ensureIdentity())
	config, err := other.clientTLS()
	require.NoError(t, err)
	return config.Certificates
}

func checkHealth(t *testing.T, address string, caller credentials.TransportCredentials) codes.Code {
	t.Helper()
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(caller))
	require.NoError(t, err)
	defer func() { _ = connection.Close() }()
	_, err = grpc_health_v1.NewHealthClient(connection).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	return status.Code(err)
}

// temporalAddresses is every address on which the engine's process listens, but for the UI's.
// Only Linux tells; elsewhere it is the frontend alone.
func temporalAddresses(t *testing.T, info Info) []string {
	t.Helper()
	if runtime.GOOS != "linux" {
		return []string{info.Address}
	}
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", info.PID))
	require.NoError(t, err)
	var open []string
	for _, descriptor := range descriptors {
		if target, err := os.Readlink(descriptor); err == nil {
			open = append(open, target)
		}
	}

	const local, state, inode, listening = 1, 3, 9, "0A"
	var addresses []string
	tables, err := filepath.Glob("/proc/net/tcp*")
	require.NoError(t, err)
	for _, path := range tables {
		table, err := os.ReadFile(path)
		require.NoError(t, err)
		for line := range strings.Lines(string(table)) {
			socket := strings.Fields(line)
			if socket[state] != listening || !slices.Contains(open, "socket:["+socket[inode]+"]") {
				continue
			}
			var port uint16
			_, err := fmt.Sscanf(socket[local], "0100007F:%X", &port)
			require.NoError(t, err, "%s is not on loopback", socket[local])
			if address := hostPort(loopback, port); "http://"+address != info.UI {
				addresses = append(addresses, address)
			}
		}
	}
	require.Contains(t, addresses, info.Address)
	require.Greater(t, len(addresses), 1, "the internal services listen too")
	return addresses
}

type browser struct {
	t      *testing.T
	client *http.Client
}

func newBrowser(t *testing.T) browser {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return browser{t, &http.Client{Jar: jar}}
}

// expect sends a request, with one header if given a name and a value, and returns the reply.
func (b browser) expect(code int, method, url string, header ...string) string {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, url, nil)
	require.NoError(b.t, err)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
		request.Host = request.Header.Get("Host")
	}
	response, err := b.client.Do(request)
	require.NoError(b.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	require.Equal(b.t, code, response.StatusCode, "%s %s: %s", method, url, body)
	return string(body)
}
