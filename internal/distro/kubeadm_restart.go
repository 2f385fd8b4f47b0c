package distro

import (
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
)

// An API server whose etcd is down keeps its connections and answers on none. The load balancer sends it no new ones,
// but kubelets stay on theirs until their nodes count as NotReady and their pods drop out of every Service.
// So wherever etcd stops, its API server must stop too.

// processOf matches the command line of a static pod's program.
func processOf(programs string) string { return "^(" + programs + ") .*/etc/kubernetes/" }

// cutAPIWithEtcd runs a command that may restart etcd, and kills the API server if it does. The kubelet starts it again.
func cutAPIWithEtcd(command script.Script) script.Script {
	return script.Join(
		script.Shell("etcd=$(pgrep -o -f %s || true)", processOf("etcd")),
		"{\n", command, "} &\ncommand=$!\n",
		`while kill -0 "$command" 2>/dev/null && kill -0 "$etcd" 2>/dev/null; do sleep 0.2; done`+"\n",
		script.Shell(`kill -0 "$etcd" 2>/dev/null || pkill -KILL -f %s || true`, processOf("kube-apiserver")),
		`wait "$command"`+"\n")
}

// restartControlPlane ends the processes, each before what it depends on. Taking their manifests away for a while
// would do the same, but leave the node without them if it lost power then.
var restartControlPlane = script.Join(
	script.Command("systemctl", "stop", "kubelet"),
	end("kube-controller-manager|kube-scheduler"), end("kube-apiserver"), end("etcd"),
	script.Command("systemctl", "start", "kubelet"))

func end(programs string) script.Script {
	pattern := processOf(programs)
	return script.Join(
		script.Shell("pkill -f %s || true", pattern),
		script.Shell("for _ in $(seq 100); do pgrep -f %s >/dev/null || break; sleep 0.2; done", pattern),
		script.Shell("pkill -KILL -f %s || true", pattern))
}

// refreshProxy sees to it that Services follow the next drain on every node. A control plane's kube-proxy has only its own
// API server, and may take a minute to call it again. After the last control plane, kubeadm replaces every kube-proxy.
// The wait fails nothing, as any node that is down holds that rollout up.
func refreshProxy(node state.Node) script.Script {
	const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf --namespace kube-system "
	return script.Join(
		script.Shell("for _ in $(seq 60); do "+kubectl+"--request-timeout 1s get --raw /readyz && break; sleep 1; done"),
		script.Shell(kubectl+"--request-timeout 1m delete pods --timeout 1m --selector k8s-app=kube-proxy --field-selector %s &&", "spec.nodeName="+node.Name),
		script.Shell(kubectl+"rollout status daemonset kube-proxy --timeout 3m || true"))
}
