package distro

import (
	"net"
	"strings"

	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
)

const kubeadmEtcdDir = "/var/lib/etcd"

func (kubeadm) Restart(state.Node) script.Script {
	return script.Command("systemctl", "restart", "kubelet")
}

func (k kubeadm) Switch(s Switch) script.Script {
	upgrade := []string{"kubeadm", "upgrade", "node"}
	if s.First {
		upgrade = []string{"kubeadm", "upgrade", "apply", "--yes", s.Release}
	}
	if len(s.IgnorePreflightErrors) > 0 {
		upgrade = append(upgrade, "--ignore-preflight-errors="+strings.Join(s.IgnorePreflightErrors, ","))
	}
	var reconfigure script.Script
	if !s.Back {
		// Each upgrade leaves a copy of etcd's data in that folder.
		reconfigure = script.Join(script.Command(upgrade...), script.Command("rm", "-rf", "/etc/kubernetes/tmp"))
	}
	return script.Join(s.install("kubeadm"), reconfigure, s.install("kubelet"), s.install("kubectl"), k.Restart(s.Node))
}

// Certificates leaves out the kubelet, which renews its own. Those in the kubeconfigs are renewed with these.
func (kubeadm) Certificates(node state.Node) []string {
	if node.IsWorker() {
		return nil
	}
	return []string{kubeadmPKIDir + "/*.crt", kubeadmPKIDir + "/etcd/*.crt"}
}

// Renew ends the control plane's processes, and the kubelet starts them again. Taking their manifests away for a while
// would do the same, but leave the node without them if it lost power then.
func (kubeadm) Renew(state.Node) script.Script {
	const processes = "^(etcd|kube-apiserver|kube-controller-manager|kube-scheduler) .*/etc/kubernetes/"
	return script.Join(
		script.Command("kubeadm", "certs", "renew", "all"),
		script.Shell(`old=$(pgrep -f %s || true)`, processes),
		`for pid in $old; do kill "$pid" || true; done`+"\n",
		`for pid in $old; do while kill -0 "$pid" 2>/dev/null; do sleep 1; done; done`+"\n")
}

func (kubeadm) Snapshot() script.Script {
	const pki = kubeadmPKIDir + "/etcd/"
	return script.Shell(`%s --endpoints https://127.0.0.1:2379 --cacert %s --cert %s --key %s --command-timeout 10m snapshot save "$draft"`,
		binDir+"/etcdctl", pki+"ca.crt", pki+"healthcheck-client.crt", pki+"healthcheck-client.key")
}

// Wipe does without kubeadm's reset, which asks the cluster first and deletes etcd's data.
func (kubeadm) Wipe() script.Script {
	return script.Join(
		script.Command("systemctl", "stop", "kubelet"),
		script.Command("rm", "-rf", "/etc/kubernetes", "/var/lib/kubelet/pki", kubeadmConfigPath),
		putAside(kubeadmEtcdDir))
}

// restore raises the revision, so that no client takes what it has cached for newer than what was restored.
func (kubeadm) restore(m Member) script.Script {
	peer := "https://" + net.JoinHostPort(m.Node.PrivateIPv4, "2380")
	return script.Join(
		script.Command("rm", "-rf", kubeadmEtcdDir),
		script.Command("etcdutl", "snapshot", "restore", m.Snapshot, "--data-dir", kubeadmEtcdDir, "--name", m.Node.Name,
			"--initial-cluster", m.Node.Name+"="+peer, "--initial-advertise-peer-urls", peer,
			"--bump-revision", "1000000000", "--mark-compacted"))
}
