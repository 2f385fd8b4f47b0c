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
	reconfigure, restart := script.Command(upgrade...), k.Restart(s.Node)
	if s.Node.IsControlPlane() {
		// A new kubelet may restart the control plane by itself, when the node is long thought to be back.
		reconfigure, restart = cutAPIWithEtcd(reconfigure), script.Join(restartControlPlane, refreshProxy(s.Node))
	}
	// Each upgrade leaves a copy of etcd's data in that folder.
	reconfigure = script.Join(reconfigure, script.Command("rm", "-rf", "/etc/kubernetes/tmp"))
	if s.Back {
		reconfigure = ""
	}
	return script.Join(s.install("kubeadm"), reconfigure, s.install("kubelet"), s.install("kubectl"), restart)
}

// Certificates leaves out the kubelet, which renews its own. Those in the kubeconfigs are renewed with these.
func (kubeadm) Certificates(node state.Node) []string {
	if node.IsWorker() {
		return nil
	}
	return []string{kubeadmPKIDir + "/*.crt", kubeadmPKIDir + "/etcd/*.crt"}
}

func (kubeadm) Renew(state.Node) script.Script {
	return script.Join(script.Command("kubeadm", "certs", "renew", "all"), restartControlPlane)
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
