package remote_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/sim"
	"github.com/slipway/slipway/internal/sim/machine"
	"github.com/slipway/slipway/internal/timing"
)

var loginKey, hostKey, otherKey = secret.DeriveSSHKey("seed", "login"), secret.DeriveSSHKey("seed", "host"), secret.DeriveSSHKey("seed", "other")

// A node is one simulated server, reached through its world's proxy.
type node struct {
	*testing.T
	world  *sim.World
	target remote.Target
}

func newNode(t *testing.T) *node {
	t.Parallel()
	world, err := sim.Start(sim.Options{Speed: 1000})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, world.Close()) })
	api := hcloud.NewClient(hcloud.WithEndpoint(world.Settings.Endpoint), hcloud.WithToken(world.Settings.Token))
	key, _, err := api.SSHKey.Create(t.Context(), hcloud.SSHKeyCreateOpts{Name: "login", PublicKey: loginKey.Public()})
	require.NoError(t, err)
	hostKeys, err := json.Marshal(map[string]string{"ed25519_private": hostKey.Private(), "ed25519_public": hostKey.Public()})
	require.NoError(t, err)
	created, _, err := api.Server.Create(t.Context(), hcloud.ServerCreateOpts{
		Name: "node", ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "ubuntu-24.04"},
		SSHKeys: []*hcloud.SSHKey{key}, UserData: fmt.Sprintf("#cloud-config\nssh_keys: %s\n", hostKeys),
	})
	require.NoError(t, err)
	return &node{T: t, world: world, target: remote.Target{
		Address: net.JoinHostPort(created.Server.PublicNet.IPv4.IP.String(), "22"), Proxy: world.Settings.Proxy, Timing: timing.New(0.1),
		User: "root", Keys: []ssh.Signer{loginKey.Signer()}, HostKeys: []ssh.PublicKey{hostKey.Signer().PublicKey()},
	}}
}

func (n *node) login() *remote.Host {
	host, err := remote.Await(n.Context(), n.target)
	require.NoError(n, err)
	n.Cleanup(host.Close)
	return host
}

func (n *node) query(s script.Script) string {
	output, err := n.login().Query(n.Context(), s)
	require.NoError(n, err)
	return output
}

func TestOnlyAPinnedHostKeyIsAccepted(t *testing.T) {
	n := newNode(t)
	n.login()
	right, wrong := n.target.HostKeys[0], otherKey.Signer().PublicKey()
	for name, c := range map[string]struct {
		pinned   []ssh.PublicKey
		unpinned bool
		want     error
	}{
		"another key":       {pinned: []ssh.PublicKey{wrong}, want: remote.ErrWrongHostKey},
		"no key":            {want: remote.ErrWrongHostKey},
		"one of two":        {pinned: []ssh.PublicKey{wrong, right}},
		"the rescue system": {unpinned: true},
	} {
		target := n.target
		target.HostKeys, target.Unpinned = c.pinned, c.unpinned
		host, err := remote.Dial(t.Context(), target)
		require.ErrorIs(t, err, c.want, name)
		if err == nil {
			host.Close()
		}
	}
}

func TestATunnelIsNotSharedWithAServerThatHadTheAddress(t *testing.T) {
	n := newNode(t)
	n.login()
	var tunnels remote.Tunnels
	tunnel := tunnels.Through(n.target)
	defer tunnel.Release()
	conn, err := tunnel.DialContext(t.Context(), "tcp", "localhost:22")
	require.NoError(t, err)
	defer conn.Close()

	n.target.HostKeys = []ssh.PublicKey{otherKey.Signer().PublicKey()}
	stale := tunnels.Through(n.target)
	defer stale.Release()
	_, err = stale.DialContext(t.Context(), "tcp", "localhost:22")
	require.ErrorIs(t, err, remote.ErrWrongHostKey)
}

func TestAJobOutlivesItsConnectionAndRunsOnce(t *testing.T) {
	const job = "echo begun >>/root/runs\nsync\nsleep 1\necho ended >>/root/runs\n"
	n := newNode(t)
	require.NoError(t, n.world.Inject("drops-ssh:program=sync,times=1"))
	sleeping, locking, release := make(chan struct{}, 9), make(chan struct{}, 9), make(chan struct{})
	n.world.Machines.OnCommand(func(ctx context.Context, c machine.Command) {
		switch c.Args[0] {
		case "flock":
			locking <- struct{}{}
		case "sleep":
			sleeping <- struct{}{}
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
	})
	require.ErrorContains(t, n.login().Job(t.Context(), "work", job), "lost the connection")
	<-locking
	<-sleeping

	second, host := make(chan error, 1), n.login()
	go func() { second <- host.Job(t.Context(), "work", job) }()
	<-locking
	require.Equal(t, "begun", n.query("cat /root/runs\n"))
	require.Empty(t, second, "the second attempt did not wait for the first")
	close(release)
	require.NoError(t, <-second)
	require.Equal(t, "begun\nended", n.query("cat /root/runs\n"))
}

func TestAJobThatFailedSaysWhyAndRunsAgain(t *testing.T) {
	const job = "echo looking\ntest -e /root/needed\ntouch /root/result\n"
	n := newNode(t)
	require.Equal(t, &remote.ExitError{Status: 1, Output: "looking\n"}, n.login().Job(t.Context(), "work", job))
	n.query("test ! -e /root/result\ntouch /root/needed\n")
	require.NoError(t, n.login().Job(t.Context(), "work", job))
	n.query("test -e /root/result\n")
}

func TestOnlyAttachPassesControlCharactersOn(t *testing.T) {
	const (
		raw   = "\x1b[1;31mred\x1b[0m\tgrün\n\x1b]0;title\a\b\r\u009b\u202eend"
		plain = "red\tgrün\n]0;titleend"
	)
	n := newNode(t)
	n.query(script.Shell("printf %%s %s >/root/text", raw))
	require.Equal(t, plain, n.query("cat /root/text\n"))

	host := n.login()
	_, err := host.Query(t.Context(), "cat /root/text >&2\nexit 3\n")
	require.Equal(t, &remote.ExitError{Status: 3, Output: plain}, err)
	require.ErrorContains(t, host.Job(t.Context(), "work", "cat /root/text\nexit 3\n"), plain)

	var out strings.Builder
	status, err := host.Attach(t.Context(), "cat /root/text; exit 3", remote.Console{Out: &out})
	require.NoError(t, err)
	require.Equal(t, 3, status)
	require.Equal(t, raw, out.String())
}
