package distro

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/shell"
)

const (
	k3sServerDir = "/var/lib/rancher/k3s/server"
	k3sTLSDir    = k3sServerDir + "/tls/"
	k3sEtcdDir   = k3sServerDir + "/db/etcd"
	k3sEtcdName  = k3sEtcdDir + "/name"
	k3sSQLite    = k3sServerDir + "/db/state.db"
	k3sTombstone = k3sEtcdDir + "/tombstone"
	k3sPassword  = "/etc/rancher/node/password"
	k3sAgentDir  = "/var/lib/rancher/k3s/agent"

	// datastoreKey makes a cluster on SQLite refuse a second server.
	datastoreKey = "datastore (etcd needs cluster-init)"
)

// k3sRun is one run of k3s server or k3s agent.
type k3sRun struct {
	*Machine
	process  *shell.Process
	settings k3sSettings
	node     kubernetes.NodeConfig
}

func (m *Machine) k3s(ctx context.Context, p *shell.Process) error {
	switch line := strings.Join(p.Args[1:], " "); {
	case IsK3sDaemon(p):
		return m.alone(m.k3sDaemon)(ctx, p)
	case strings.HasPrefix(line, "etcd-snapshot "):
		return shell.Command("name= dir,etcd-snapshot-dir=", 2, m.etcdSnapshot)(ctx, p)
	case line == "certificate rotate":
		return cmp.Or(p.NeedRoot(), rotateCertificates(p.Files))
	case line == "--version" || line == "-v":
		return p.Printf("k3s version %s (00000000)\ngo version %s\n", p.Version, runtime.Version())
	default:
		return shell.NotModelled("k3s " + line)
	}
}

// IsK3sDaemon reports whether a process is k3s server or k3s agent.
func IsK3sDaemon(p *shell.Process) bool {
	return p.Name() == "k3s" && len(p.Args) > 1 && (p.Args[1] == string(serverOnly) || p.Args[1] == string(agentOnly))
}

func (m *Machine) k3sDaemon(ctx context.Context, p *shell.Process) error {
	command := flagScope(p.Args[1])
	settings, err := readK3sSettings(p.Files, command, p.Args[2:])
	if err != nil {
		return err
	}
	k := &k3sRun{Machine: m, process: p, settings: settings, node: m.nodeConfig(p, settings.text("node-name"))}
	if err := cmp.Or(k.describeNode(), k.loadPassword()); err != nil {
		return err
	}
	if settings.isOn("cluster-reset") || settings.text(restorePathKey) != "" {
		return k.resetCluster(ctx)
	}
	enter := k.enterAsAgent
	if command == serverOnly {
		enter = k.enterAsServer
	}
	if err := enter(ctx); err != nil {
		return err
	}
	entered := m.State.member.Load()
	if err := k.renewCertificates(entered, command); err != nil {
		return err
	}
	return k.run(ctx, entered)
}

// run keeps the node up until k3s is killed, or exits because its member was removed from etcd.
func (k *k3sRun) run(ctx context.Context, m *member) error {
	defer m.node.Stop()
	err := m.start(ctx, k.node, retrier{world: k.World, process: k.process})
	if err == nil {
		select {
		case <-ctx.Done():
		case <-m.node.Removed():
			err = kubernetes.ErrRemoved
		}
	}
	if errors.Is(err, kubernetes.ErrRemoved) {
		return errors.Join(err, k.process.Files.Install(k3sTombstone, nil, 0o600))
	}
	return err
}

// loadPassword reads the password that proves the node's right to its name, or makes one.
func (k *k3sRun) loadPassword() error {
	password, err := k.process.Files.ReadFile(k3sPassword)
	if err != nil {
		password = []byte(rand.Text())
		err = k.process.Files.Install(k3sPassword, password, 0o600)
	}
	k.node.Password = string(password)
	return err
}

// clearTombstone drops a removed member's data, so that the server joins again as a new one.
func (k *k3sRun) clearTombstone() error {
	switch {
	case !k.process.Files.Exists(k3sTombstone):
		return nil
	case k.settings.text("server") == "":
		return errors.New("tombstone file has been detected but --server is empty")
	}
	k.process.Logf("tombstone file has been detected, removing data dir to rejoin the cluster")
	return k.process.Files.RemoveAll(k3sEtcdDir)
}

func (k *k3sRun) describeNode() error {
	s := k.settings
	k.node.SANs = s.list("tls-san")
	k.node.Server = strings.TrimSuffix(strings.TrimPrefix(s.text("server"), "https://"), "/")
	var flags []string
	for key, flag := range map[string]string{"node-ip": "node-ip", "node-label": "node-labels", "node-taint": "register-with-taints"} {
		if len(s[key]) > 0 {
			flags = append(flags, flag+"="+strings.Join(s[key], ","))
		}
	}
	if err := k.applyKubeletFlags(&k.node, append(flags, s["kubelet-arg"]...)); err != nil {
		return err
	}
	if address := s.text("advertise-address"); address != "" && address != k.node.Address.String() {
		return shell.NotModelled("an advertise-address other than node-ip")
	}
	name := s.text("flannel-iface")
	for _, nic := range k.Interfaces {
		if nic.Name == name {
			k.node.OverlayAddress = nic.Address
		}
	}
	if name != "" && !k.node.OverlayAddress.IsValid() {
		return fmt.Errorf("flannel-iface: unable to find interface %s", name)
	}
	k.node.Address = cmp.Or(k.node.Address, k.node.OverlayAddress)
	return nil
}

// isMember reports whether the machine is in a cluster and still has the data at path.
func (k *k3sRun) isMember(path string) bool {
	return k.State.member.Load() != nil && k.process.Files.Exists(path)
}

func (k *k3sRun) enterAsAgent(ctx context.Context) error {
	if k.isMember(k3sAgentDir) {
		return nil
	}
	joined, err := k.join(ctx, kubernetes.JoinConfig{})
	if err != nil {
		return err
	}
	k.State.member.Store(joined)
	return k.process.Files.MkdirAll(k3sAgentDir, 0o700)
}

// enterAsServer has the second-cluster trap: with no data and no server to join, it founds a cluster.
func (k *k3sRun) enterAsServer(ctx context.Context) error {
	files := k.process.Files
	if err := k.clearTombstone(); err != nil {
		return err
	}
	if k.isMember(k3sEtcdDir) || k.isMember(k3sSQLite) {
		return k.restoreSecrets(k.State.member.Load())
	}
	shared, data := k.settings.shared(), k3sEtcdName
	var (
		entered *member
		err     error
	)
	switch {
	case k.settings.text("server") != "":
		entered, err = k.join(ctx, kubernetes.JoinConfig{ControlPlane: true, Shared: shared})
	case k.settings.isOn("cluster-init"):
		entered, err = k.found(shared)
	default:
		shared[datastoreKey], data = "sqlite", k3sSQLite
		entered, err = k.found(shared)
	}
	if err != nil {
		return err
	}
	k.State.member.Store(entered)
	return errors.Join(files.Install(data, nil, 0o600), k.restoreSecrets(entered))
}

// restoreSecrets writes the cluster's authorities to disk, unless the disk has others.
func (k *k3sRun) restoreSecrets(m *member) (err error) {
	secrets := k.World.secretsOf(m)
	if name := secrets.firstDifferent(k.process.Files); name != "" {
		return fmt.Errorf("%s newer than datastore and could cause a cluster outage", name)
	}
	for name, content := range secrets {
		if !k.process.Files.Exists(name) {
			err = errors.Join(err, k.process.Files.Install(name, content, 0o600))
		}
	}
	return err
}

func (k *k3sRun) join(ctx context.Context, join kubernetes.JoinConfig) (*member, error) {
	join.Distribution, join.Server, join.Token = kubernetes.K3s, k.node.Server, k.settings.text("token")
	switch server := k.settings.text("server"); {
	case !strings.HasPrefix(server, "https://"):
		return nil, fmt.Errorf("--server is required, and must be an https:// URL, not %q", server)
	case join.Token == "":
		return nil, errors.New("--token is required")
	}
	// An agent outwaits even a wrong token. A server exits.
	return k.World.join(ctx, join, k.node, retrier{world: k.World, process: k.process, anyError: !join.ControlPlane})
}
