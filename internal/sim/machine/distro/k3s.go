package distro

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/shell"
)

const (
	k3sTLSDir   = "/var/lib/rancher/k3s/server/tls/"
	k3sEtcdDir  = "/var/lib/rancher/k3s/server/db/etcd"
	k3sSQLite   = "/var/lib/rancher/k3s/server/db/state.db"
	k3sAgentDir = "/var/lib/rancher/k3s/agent"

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
	if len(p.Args) < 2 || p.Args[1] != string(serverOnly) && p.Args[1] != string(agentOnly) {
		return shell.NotModelled("anything but k3s server and k3s agent")
	}
	command := flagScope(p.Args[1])
	settings, err := readK3sSettings(p.Files, command, p.Args[2:])
	if err != nil {
		return err
	}
	k := &k3sRun{Machine: m, process: p, settings: settings, node: m.nodeConfig(p, settings.text("node-name"))}
	if err := k.describeNode(); err != nil {
		return err
	}
	enter := k.enterAsAgent
	if command == serverOnly {
		enter = k.enterAsServer
	}
	if err := enter(ctx); err != nil {
		return err
	}
	return m.State.member.Load().run(ctx, retrier{world: m.World, process: p})
}

func (k *k3sRun) describeNode() error {
	s := k.settings
	k.node.SANs = s.list("tls-san")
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
	if k.isMember(k3sEtcdDir) || k.isMember(k3sSQLite) {
		return k.restoreSecrets(k.State.member.Load())
	}
	shared, data := k.settings.shared(), k3sEtcdDir+"/name"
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
	server, isHTTPS := strings.CutPrefix(k.settings.text("server"), "https://")
	join.Distribution, join.Server, join.Token = kubernetes.K3s, strings.TrimSuffix(server, "/"), k.settings.text("token")
	switch {
	case !isHTTPS:
		return nil, fmt.Errorf("--server is required, and must be an https:// URL, not %q", server)
	case join.Token == "":
		return nil, errors.New("--token is required")
	}
	// An agent outwaits even a wrong token. A server exits.
	return k.World.join(ctx, join, k.node, retrier{world: k.World, process: k.process, anyError: !join.ControlPlane})
}

func (k *k3sRun) found(shared map[string]string) (*member, error) {
	s, secrets := k.settings, secretFiles{}
	authorities := map[string]kubernetes.KeyPair{}
	for _, name := range []string{"server-ca", "client-ca", "request-header-ca", "etcd/server-ca", "etcd/peer-ca"} {
		ca, err := loadCA(k.process.Files, k3sTLSDir+name, secrets)
		if err != nil {
			return nil, err
		}
		authorities[name] = ca
	}
	pods, services, err := parseRanges(shared["cluster-cidr"], shared["service-cidr"])
	if err := errors.Join(err, k.loadServiceKey(secrets)); err != nil {
		return nil, err
	}
	if dns, err := netip.ParseAddr(s.text("cluster-dns")); len(s["cluster-dns"]) > 0 && (err != nil || !services.Contains(dns)) {
		return nil, fmt.Errorf("cluster-dns %s is not an address in service-cidr %s", s.text("cluster-dns"), services)
	}
	return k.World.found(kubernetes.ClusterConfig{
		Distribution: kubernetes.K3s,
		ServerCA:     authorities["server-ca"], ClientCA: authorities["client-ca"],
		PodCIDR: pods, ServiceCIDR: services, Shared: shared,
		Token: cmp.Or(s.text("token"), rand.Text()), AgentToken: s.text("agent-token"),
		BundledCNI:             s.text("flannel-backend") != "none",
		BundledCloudController: !s.isOn("disable-cloud-controller"),
	}, k.node, secrets)
}

func (k *k3sRun) loadServiceKey(secrets secretFiles) error {
	const file = k3sTLSDir + "service.key"
	if !k.process.Files.Exists(file) {
		return nil
	}
	if err := secrets.read(k.process.Files, file); err != nil {
		return err
	}
	block, _ := pem.Decode(secrets[file])
	if _, err := x509.ParsePKCS1PrivateKey(cmp.Or(block, &pem.Block{}).Bytes); err != nil {
		return fmt.Errorf("%s is not an RSA key in PKCS#1: %w", file, err)
	}
	return nil
}

func parseRanges(podText, serviceText string) (pods, services netip.Prefix, err error) {
	pods, podErr := netip.ParsePrefix(podText)
	services, serviceErr := netip.ParsePrefix(serviceText)
	if err := errors.Join(podErr, serviceErr); err != nil {
		return pods, services, fmt.Errorf("the pod and service ranges must be one CIDR each: %w", err)
	}
	if pods.Overlaps(services) {
		return pods, services, fmt.Errorf("the pod range %s overlaps the service range %s", pods, services)
	}
	return pods, services, nil
}
