package machine_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/machine"
	"github.com/slipway/slipway/internal/sim/mirror"
	"github.com/slipway/slipway/internal/sim/s3"
	"github.com/slipway/slipway/internal/sim/vnet"
)

const (
	speed    = 500
	patience = 10 * time.Second
	poll     = 2 * time.Millisecond
)

// key is an SSH key made from one byte.
type key struct {
	ssh.Signer
	private, public string
}

func newKey(seed byte) key {
	private := ed25519.NewKeyFromSeed(append(make([]byte, ed25519.SeedSize-1), seed))
	signer, _ := ssh.NewSignerFromKey(private)
	block, _ := ssh.MarshalPrivateKey(private, "")
	return key{signer, string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))}
}

var loginKey, hostKey, otherKey = newKey(1), newKey(2), newKey(3)

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

var cloudConfig = fmt.Sprintf("#cloud-config\nmanage_etc_hosts: localhost\nssh_keys: {ed25519_private: %s, ed25519_public: %s}\n",
	quoted(hostKey.private), quoted(hostKey.public))

type world struct {
	*machine.Fleet
	t        *testing.T
	network  *vnet.Network
	mirror   *mirror.Mirror
	storage  *s3.Server
	clusters *kubernetes.Clusters
	rescue   sync.Map // of the IDs whose next boot is the rescue system
	servers  int64
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	site, err := mirror.Start(mirror.Options{})
	require.NoError(t, err)
	storage, err := s3.Start()
	require.NoError(t, err)
	waits := latency.Default().AtSpeed(speed)
	waits.NodeRoundTrip = 0
	w := &world{t: t, network: vnet.New(nil), mirror: site, storage: storage, clusters: kubernetes.New(kubernetes.Options{Waits: waits, Speed: speed})}
	w.Fleet = machine.NewFleet(machine.Config{
		Waits: waits, Speed: speed, Network: w.network, Mirror: site, S3Endpoint: storage.Endpoint, Clusters: w.clusters,
		NextBoot: func(id int64) hetzner.Boot {
			_, rescue := w.rescue.LoadAndDelete(id)
			return hetzner.Boot{Rescue: rescue, SSHKeys: []string{loginKey.public}}
		},
	})
	t.Cleanup(func() {
		w.Close()
		w.clusters.Close()
		require.NoError(t, site.Close())
		require.NoError(t, storage.Close())
	})
	return w
}

type server struct {
	*machine.Machine
	w       *world
	id      int64
	public  netip.Addr
	private netip.Addr
}

// create makes node-N, which is off.
func (w *world) create(userData string) *server {
	w.servers++
	n := byte(w.servers)
	s := &server{w: w, id: w.servers, public: netip.AddrFrom4([4]byte{127, 1, 0, n}), private: netip.AddrFrom4([4]byte{10, 0, 0, n})}
	name := fmt.Sprintf("node-%d", n)
	require.NoError(w.t, w.CreateMachine(w.t.Context(), hetzner.Machine{
		ID: s.id, Name: name, Image: "ubuntu-24.04", Architecture: "x86", UserData: userData, SSHKeys: []string{loginKey.public},
		PublicIPv4: s.public, Private: &hetzner.Attachment{NetworkID: 1, IP: s.private},
	}))
	s.Machine = w.Machine(name)
	return s
}

// boot makes a stock server and logs in to it.
func (w *world) boot() *login { return w.create(cloudConfig).powerOn().login("root") }

// bootRescue makes a server and logs in to its rescue system.
func (w *world) bootRescue(userData string) *login {
	s := w.create(userData)
	w.rescue.Store(s.id, true)
	return s.powerOn().login("root")
}

func (w *world) addFault(text string) {
	fault, err := machine.ParseFault(text)
	require.NoError(w.t, err)
	require.NoError(w.t, w.AddFault(fault))
}

func (w *world) eventually(condition func() bool) {
	w.t.Helper()
	require.Eventually(w.t, condition, patience, poll)
}

// hold stops every command that begins with prefix, until release is called.
func (w *world) hold(prefix string) (held <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}, 100), make(chan struct{})
	w.OnCommand(func(ctx context.Context, c machine.Command) {
		if strings.HasPrefix(c.String(), prefix) {
			arrived <- struct{}{}
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
	})
	return arrived, func() { close(released) }
}

func (s *server) powerOn() *server {
	require.NoError(s.w.t, s.w.PowerOn(s.w.t.Context(), s.id))
	return s
}

func (s *server) powerCycle() *server {
	require.NoError(s.w.t, s.w.PowerOff(s.w.t.Context(), s.id))
	return s.powerOn()
}

func (s *server) has(file string) bool {
	_, err := s.Stat(file)
	return err == nil
}

// failsToBoot waits for the console to show an error.
func (s *server) failsToBoot(want string) {
	s.w.t.Helper()
	s.w.eventually(func() bool { return s.BootError() != nil })
	require.ErrorContains(s.w.t, s.BootError(), want)
}

type login struct {
	*server
	client *ssh.Client
	// shown is the host key, as a line of authorized_keys.
	shown string
}

func (s *server) dial(user string, as key) (*login, error) {
	ctx, cancel := context.WithTimeout(s.w.t.Context(), patience)
	defer cancel()
	conn, err := s.w.network.Dial(ctx, netip.AddrPortFrom(s.public, 22))
	if err != nil {
		return nil, err
	}
	l := &login{server: s}
	session, channels, requests, err := ssh.NewClientConn(conn, "", &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(as)},
		HostKeyCallback: func(_ string, _ net.Addr, shown ssh.PublicKey) error {
			l.shown = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(shown)))
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	l.client = ssh.NewClient(session, channels, requests)
	return l, nil
}

func (s *server) login(user string) (l *login) {
	s.w.t.Helper()
	require.EventuallyWithT(s.w.t, func(t *assert.CollectT) {
		var err error
		l, err = s.dial(user, loginKey)
		require.NoError(t, err)
	}, patience, poll)
	return l
}

func (l *login) exec(command, stdin string) (string, error) {
	session, err := l.client.NewSession()
	if err != nil {
		return "", err
	}
	defer func() { _ = session.Close() }()
	session.Stdin = strings.NewReader(stdin)
	output, err := session.CombinedOutput(command)
	return strings.TrimSpace(string(output)), err
}

func (l *login) try(script string, args ...any) (string, error) {
	if len(args) > 0 {
		script = fmt.Sprintf(script, args...)
	}
	return l.exec("bash -s", "set -euo pipefail\n"+script)
}

func (l *login) run(script string, args ...any) string {
	l.w.t.Helper()
	output, err := l.try(script, args...)
	require.NoError(l.w.t, err, output)
	return output
}

func (l *login) fails(want, script string, args ...any) {
	l.w.t.Helper()
	output, err := l.try(script, args...)
	require.Error(l.w.t, err, output)
	require.Contains(l.w.t, output, want)
}

func (l *login) write(file, text string) {
	l.w.t.Helper()
	l.run("mkdir -p %s\nprintf %%s '%s' >%s", path.Dir(file), text, file)
}

// reboot returns when the old system has gone.
func (l *login) reboot() *server {
	_, _ = l.try("systemctl --no-block reboot") // as on a real server, the answer may be lost
	_ = l.client.Wait()
	return l.server
}

// logs waits for a unit's journal to say something.
func (l *login) logs(unit, want string) {
	l.w.t.Helper()
	require.EventuallyWithT(l.w.t, func(t *assert.CollectT) {
		output, _ := l.try("journalctl -u %s -n 20 --no-pager", unit)
		require.Contains(t, output, want)
	}, patience, poll)
}
