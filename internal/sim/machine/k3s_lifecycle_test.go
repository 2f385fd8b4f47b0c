package machine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

const (
	day         = 24 * time.Hour
	k3sServer   = "/var/lib/rancher/k3s/server"
	reset       = "k3s server --cluster-reset --cluster-reset-restore-path=/root/snapshot"
	takeAndKeep = "k3s etcd-snapshot save --name mine; mv " + k3sServer + "/db/snapshots/mine-node-1-[0-9]* /root/snapshot"
)

func (l *login) installK3s(release string) *login {
	found, err := l.w.mirror.Catalog().Distributions["k3s"].Files["k3s"].Resolve(l.w.t.Context(), release, catalog.AMD64)
	require.NoError(l.w.t, err)
	l.run("curl -fsSL -o next %s; cd /usr/local/bin; install -m 0755 ~/next k3s.new; mv -f k3s.new k3s", found.URL)
	return l
}

func (l *login) start() *login {
	l.run("systemctl enable k3s; systemctl restart k3s")
	return l
}

func (w *world) cluster() *kubernetes.Cluster {
	require.Len(w.t, w.clusters.All(), 1)
	return w.clusters.All()[0]
}

func (w *world) awaitReady(nodes ...string) {
	w.t.Helper()
	w.eventually(func() bool { return slices.Equal(w.cluster().ReadyNodes(), nodes) })
}

func (l *login) kubeletVersion() string {
	node, _ := kubernetes.Get[*corev1.Node](l.w.cluster(), "", l.Name())
	return node.Status.NodeInfo.KubeletVersion
}

func (l *login) daysLeft(file string) int {
	text, err := l.ReadFile(file)
	require.NoError(l.w.t, err)
	chain, err := cert.ParseCertsPEM(text)
	require.NoError(l.w.t, err)
	return int(time.Until(chain[0].NotAfter).Round(day) / day)
}

func TestK3sUpgradesAndAnAgentGoesBack(t *testing.T) {
	const old, next = "v1.35.7+k3s1", "v1.36.3+k3s1"
	w := newWorld(t)
	server, agent := w.k3s("server", founder).installK3s(old).start(), w.k3s("agent", joiner).installK3s(old).start()
	w.addFault("bad-release:server=node-2,version=" + next)
	require.Equal(t, next, server.installK3s(next).start().kubeletVersion())

	agent.installK3s(next).fails("failed", "systemctl restart k3s")
	w.awaitReady("node-1")
	require.Equal(t, old, agent.installK3s(old).start().kubeletVersion())
	w.ClearFaults()
	require.Equal(t, next, agent.installK3s(next).start().kubeletVersion())
	require.Equal(t, old, agent.installK3s(old).start().kubeletVersion())
	require.NoError(t, w.cluster().UnsupportedSkew())
}

func TestUnsupportedUpgradesAreNoted(t *testing.T) {
	for want, releases := range map[string][2]string{"skipped": {"v1.34.9+k3s1", "v1.36.3+k3s1"}, "downgraded": {"v1.36.3+k3s1", "v1.35.7+k3s1"}} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			w.k3s("server", founder).installK3s(releases[0]).start().installK3s(releases[1]).start()
			require.ErrorContains(t, w.cluster().UnsupportedSkew(), want)
		})
	}
}

func TestK3sRenewsCertificatesWhenItStarts(t *testing.T) {
	const api, kubelet = k3sTLS + "serving-kube-apiserver.crt", "/var/lib/rancher/k3s/agent/serving-kubelet.crt"
	server := newWorld(t).k3s("server", founder).start()
	require.NoError(t, server.AgeCertificates(30*day))
	require.Equal(t, 30, server.daysLeft(kubelet))
	require.Equal(t, 365, server.start().daysLeft(api))

	require.NoError(t, server.AgeCertificates(130*day))
	require.Equal(t, 130, server.start().daysLeft(api))
	require.Equal(t, 365, server.daysLeft(kubelet))
	server.run("systemctl stop k3s; k3s certificate rotate")
	require.Equal(t, 365, server.start().daysLeft(api))
}

func (w *world) setMark(value string) {
	require.NoError(w.t, w.cluster().Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: mark, namespace: default}, data: {is: "+value+"}}"))
}

func (w *world) mark() string {
	mark, _ := kubernetes.Get[*corev1.ConfigMap](w.cluster(), "default", "mark")
	return mark.Data["is"]
}

func TestK3sRestoresInPlace(t *testing.T) {
	w := newWorld(t)
	first, second := w.k3s("server", founder).start(), w.k3s("server", joiner).start()
	w.k3s("agent", joiner).start()
	w.setMark("early")
	first.run(takeAndKeep)
	w.setMark("late")
	newcomer := w.k3s("agent", joiner).start()

	first.fails("already in use", reset)
	first.run("systemctl stop k3s")
	first.fails("connection refused", takeAndKeep)
	second.fails("no leader", takeAndKeep)
	first.fails("an old member runs", reset)
	second.run("systemctl stop k3s")
	first.fails("server URL is set", reset+" --server https://10.0.0.2:6443")
	first.fails("different token", reset+" --token=other")
	first.run("rm -r %s; %s", k3sServer, reset)
	first.start()
	require.Equal(t, "early", w.mark())
	require.Equal(t, []string{"node-1"}, w.cluster().Members())

	second.fails("failed", "systemctl start k3s")
	second.logs("k3s", "cluster ID mismatch")
	second.run("systemctl stop k3s; rm -r %s; systemctl start k3s", k3sServer)
	w.awaitReady("node-1", "node-2", "node-3")
	newcomer.start()
	w.awaitReady("node-1", "node-2", "node-3", "node-4")
}

func TestK3sRestoresOnANewMachine(t *testing.T) {
	w := newWorld(t)
	lost := w.k3s("server", founder).start()
	agent := w.k3s("agent", joiner).start()
	w.setMark("early")
	lost.run(takeAndKeep)
	snapshot, err := lost.ReadFile("/root/snapshot")
	require.NoError(t, err)
	require.NotContains(t, string(snapshot), "early")
	ca := lost.run("cat %sserver-ca.crt", k3sTLS)
	require.NoError(t, w.DestroyMachine(t.Context(), lost.id))

	heir := w.k3s("server", founder+"node-name: node-1\n")
	for want, damaged := range map[string][]byte{"missing hash": snapshot[1:], "sha256": append([]byte{1}, snapshot[1:]...)} {
		require.NoError(t, heir.WriteFile("/root/snapshot", damaged))
		heir.fails(want, reset)
	}
	require.NoError(t, heir.WriteFile("/root/snapshot", snapshot))
	heir.run(reset)
	require.Equal(t, ca, heir.start().run("cat %sserver-ca.crt", k3sTLS))
	require.Equal(t, "early", w.mark())
	w.awaitReady("node-1")

	agent.write("/etc/rancher/k3s/config.yaml.d/test.yaml", strings.Replace(joiner, "10.0.0.1", heir.private.String(), 1))
	agent.start()
	w.awaitReady("node-1", "node-2")
}
