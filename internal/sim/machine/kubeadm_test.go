package machine_test

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	pki        = "/etc/kubernetes/pki/"
	initConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: abcdef.0123456789abcdef}]
localAPIEndpoint: {advertiseAddress: 10.0.0.1}
nodeRegistration: {kubeletExtraArgs: [{name: node-ip, value: 10.0.0.1}]}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.36.4
controlPlaneEndpoint: api.internal:6443
networking: {podSubnet: 10.244.0.0/16}
`
	kubeadmInit = "kubeadm init --config /root/kubeadm.yaml --skip-token-print"
	kubeadmJoin = "kubeadm join --config /root/kubeadm.yaml"
)

// kubeadm makes a server that passes kubeadm's preflight.
func (w *world) kubeadm() *login {
	l := w.boot()
	for _, file := range []string{"kubeadm", "kubelet", "runc"} {
		l.download("kubeadm", file, "/usr/local/bin/"+file)
	}
	l.download("kubeadm", "containerd", "containerd.tgz")
	l.download("kubeadm", "cni-plugins", "cni.tgz")
	l.write("/etc/containerd/config.toml",
		"version = 3\n[plugins.\"io.containerd.cri.v1.runtime\".containerd.runtimes.runc.options]\nSystemdCgroup = true\n")
	l.writeUnit("containerd", "Type=notify\nExecStart=/usr/local/bin/containerd")
	l.writeUnit("kubelet", `EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS`)
	l.run(`mkdir -p /opt/cni/bin; tar -xzf cni.tgz -C /opt/cni/bin; tar -xzf containerd.tgz -C /usr/local
		modprobe br_netfilter; sysctl -w net.ipv4.ip_forward=1; echo 10.0.0.1 api.internal >>/etc/hosts
		systemctl enable --now containerd kubelet`)
	return l
}

// writePKI gives a founder its own CA and service account key, and returns the CA's pin.
func (l *login) writePKI() string {
	ca := l.writeCA(pki + "ca")
	pair, err := tls.X509KeyPair(ca.Certificate, ca.Key)
	require.NoError(l.w.t, err)
	public, err := x509.MarshalPKIXPublicKey(pair.Leaf.PublicKey)
	require.NoError(l.w.t, err)
	l.write(pki+"sa.key", string(ca.Key))
	l.write(pki+"sa.pub", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})))
	return fmt.Sprintf("sha256:%x", sha256.Sum256(public))
}

func (l *login) writeJoinConfig(pin, more string) {
	l.write("/root/kubeadm.yaml", fmt.Sprintf(`apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery: {bootstrapToken: {apiServerEndpoint: "10.0.0.1:6443", token: abcdef.0123456789abcdef, caCertHashes: [%q]}}
nodeRegistration: {kubeletExtraArgs: [{name: node-ip, value: %s}]}
%s`, pin, l.private, more))
}

func TestKubeadmCluster(t *testing.T) {
	w := newWorld(t)
	first, second, worker := w.kubeadm(), w.kubeadm(), w.kubeadm()
	pin := first.writePKI()
	first.write("/root/kubeadm.yaml", initConfig)
	require.Empty(t, first.run(kubeadmInit))
	first.fails("already exists", kubeadmInit)

	worker.writeJoinConfig("sha256:"+strings.Repeat("0", 64), "")
	worker.fails("pinned", kubeadmJoin)
	worker.writeJoinConfig(pin, "")
	worker.run(kubeadmJoin)

	second.writeJoinConfig(pin, "controlPlane: {localAPIEndpoint: {advertiseAddress: 10.0.0.2}}")
	second.fails("ca.crt: no such file", kubeadmJoin)
	for name := range strings.FieldsSeq("ca.crt ca.key front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt etcd/ca.key sa.key sa.pub") {
		content, err := first.ReadFile(pki + name)
		require.NoError(t, err)
		second.write(pki+name, string(content))
	}
	second.run(kubeadmJoin)
	cluster := w.clusters.All()[0]
	require.ElementsMatch(t, []string{"node-1", "node-2"}, cluster.Members())

	second.run("kubeadm reset -f")
	require.Equal(t, []string{"node-1"}, cluster.Members())
	require.False(t, second.has(pki+"ca.key"))

	first = first.powerCycle().login("root")
	w.eventually(func() bool {
		_, err := first.client.Dial("tcp", "127.0.0.1:6443")
		return err == nil
	})
}

func TestKubeadmRefuses(t *testing.T) {
	node := newWorld(t).kubeadm()
	node.writePKI()
	for want, change := range map[string][2]string{
		`unknown field "networking.podsubnet"`: {"podSubnet", "podsubnet"},
		"unknown kind":                         {"v1beta4", "v1beta3"},
		"cannot unmarshal object":              {"[{name: node-ip, value: 10.0.0.1}]", "{node-ip: 10.0.0.1}"},
		"cannot deploy":                        {"v1.36.4", "v1.33.4"},
		"bootstrap token":                      {"abcdef.", "abc."},
	} {
		node.write("/root/kubeadm.yaml", strings.ReplaceAll(initConfig, change[0], change[1]))
		node.fails(want, kubeadmInit)
	}

	node.write("/root/kubeadm.yaml", initConfig)
	node = node.reboot().login("root")
	node.run("systemctl stop containerd")
	for _, check := range []string{"ERROR CRI", "ip_forward", "bridge-nf-call-iptables"} {
		node.fails(check, kubeadmInit)
	}
}
