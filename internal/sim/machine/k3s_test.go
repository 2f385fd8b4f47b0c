package machine_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

const (
	k3sTLS  = "/var/lib/rancher/k3s/server/tls/"
	founder = "cluster-init: true\ntoken: secret\n"
	joiner  = "server: https://10.0.0.1:6443\ntoken: secret\n"
)

// download fetches a file of a distribution's default release.
func (l *login) download(distribution, file, to string) {
	d := l.w.mirror.Catalog().Distributions[distribution]
	found, err := d.Files[file].Resolve(l.w.t.Context(), d.Releases[0], catalog.AMD64)
	require.NoError(l.w.t, err)
	l.run("curl -fsSL -o %[1]s %[2]s; chmod +x %[1]s", to, found.URL)
}

func (l *login) writeUnit(name, settings string) {
	l.write("/etc/systemd/system/"+name+".service", "[Service]\nRestart=always\nRestartSec=5\n"+settings+"\n[Install]\nWantedBy=multi-user.target\n")
}

func (l *login) writeCA(name string) kubernetes.KeyPair {
	ca, err := kubernetes.NewCA("test")
	require.NoError(l.w.t, err)
	l.write(name+".crt", string(ca.Certificate))
	l.write(name+".key", string(ca.Key))
	return ca
}

// k3s makes a server that is ready to start k3s.
func (w *world) k3s(command, config string) *login {
	l := w.boot()
	l.download("k3s", "k3s", "/usr/local/bin/k3s")
	l.writeUnit("k3s", "Type=notify\nExecStart=/usr/local/bin/k3s "+command)
	nic := strings.Fields(l.run("ip -o -4 addr show to %s", l.private))[1]
	l.write("/etc/rancher/k3s/config.yaml", fmt.Sprintf("node-ip: %s\nflannel-iface: %s\n", l.private, nic))
	l.write("/etc/rancher/k3s/config.yaml.d/test.yaml", config)
	return l
}

func (l *login) awaitActive(unit string) {
	l.w.t.Helper()
	l.w.eventually(func() bool {
		_, err := l.try("systemctl is-active %s", unit)
		return err == nil
	})
}

func TestK3sClusterWithItsOwnCA(t *testing.T) {
	w := newWorld(t)
	first := w.k3s("server", founder+"agent-token: agents\ntls-san: [api.internal]\n")
	hash := sha256.Sum256(first.writeCA(k3sTLS + "server-ca").Certificate)

	agent := w.k3s("agent", fmt.Sprintf("server: https://api.internal:6443\ntoken: K10%x::node:agents\n", hash))
	agent.run("systemctl start --no-block k3s")
	agent.logs("k3s", "no such host")
	agent.run("echo 10.0.0.1 api.internal >>/etc/hosts")
	agent.logs("k3s", "refused")

	first.run("systemctl enable --now k3s")
	agent.awaitActive("k3s")
	second := w.k3s("server", joiner+"agent-token: agents\n")
	second.run("systemctl start k3s; test -s %sserver-ca.key", k3sTLS)

	first = first.powerCycle().login("root")
	first.awaitActive("k3s")
	require.Len(t, w.clusters.All(), 1)
	require.ElementsMatch(t, []string{"node-1", "node-3"}, w.clusters.All()[0].Members())

	first.writeCA(k3sTLS + "client-ca")
	first.fails("failed", "systemctl restart k3s")
	first.logs("k3s", "newer than datastore")
}

func TestK3sFoundsASecondClusterWithoutItsData(t *testing.T) {
	w := newWorld(t)
	w.k3s("server", founder).run("systemctl start k3s; systemctl restart k3s; systemctl stop k3s; rm -r /var/lib/rancher/k3s/server/db; systemctl start k3s")
	require.Len(t, w.clusters.All(), 2)
}

func TestK3sRefuses(t *testing.T) {
	w := newWorld(t)
	w.k3s("server", founder).run("systemctl start k3s")
	w.k3s("server", "token: secret").run("systemctl start k3s")
	for _, c := range []struct{ command, config, want string }{
		{"server", joiner + "tls-sans: [a]", "not defined for k3s server: -tls-sans"},
		{"agent", joiner + "tls-san: [a]", "not defined for k3s agent: -tls-san"},
		{"server", joiner + "debug: maybe", "invalid bool"},
		{"server", joiner + "node-name: [a, b]", "not a list"},
		{"server", joiner + "data-dir: /x", "does not model"},
		{"server", joiner + "disable: [traefik]", "mismatch between servers: disable"},
		{"server", "server: https://10.0.0.2:6443\ntoken: secret", "needs cluster-init"},
		{"agent", joiner + "flannel-iface: eth9", "unable to find interface"},
		{"agent", joiner + "node-ip: 10.0.0.200", "not on any"},
		{"agent", joiner + "node-label: [node-role.kubernetes.io/worker=true]", "unknown 'kubernetes.io'"},
		{"agent", joiner + "kubelet-arg: [max-pod=3]", "unknown flag"},
		{"agent", "server: https://10.0.0.1:6443\ntoken: wrong", "not authorized"},
		{"agent", "server: https://10.0.0.1:6443\ntoken: K10" + strings.Repeat("0", 64) + "::node:secret", "CA hash does not match"},
	} {
		node := w.k3s(c.command, c.config)
		node.run("systemctl start --no-block k3s")
		node.logs("k3s", c.want)
		node.fails("activating", "systemctl is-active k3s")
		node.run("systemctl stop k3s")
	}
}
