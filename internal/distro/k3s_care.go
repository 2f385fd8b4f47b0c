package distro

import (
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
)

// Restart waits for the stop, so that whoever looks next never sees the old process.
func (k k3s) Restart(node state.Node) script.Script { return k.whileStopped(node, "") }

func (k k3s) whileStopped(node state.Node, work script.Script) script.Script {
	return script.Join(
		script.Command("systemctl", "stop", k.Unit(node)),
		work,
		script.Command("systemctl", "start", "--no-block", k.Unit(node)))
}

func (k k3s) Switch(s Switch) script.Script { return script.Join(s.install("k3s"), k.Restart(s.Node)) }

func (k3s) Certificates(node state.Node) []string {
	patterns := []string{"/var/lib/rancher/k3s/agent/*.crt"}
	if node.IsControlPlane() {
		patterns = append(patterns, k3sTLSDir+"/*.crt", k3sTLSDir+"/etcd/*.crt")
	}
	return patterns
}

// Renew starts k3s again even if the rotation fails. The look at the certificates afterwards tells.
func (k k3s) Renew(node state.Node) script.Script {
	return k.whileStopped(node, script.Shell("%s certificate rotate || true", binDir+"/k3s"))
}

// Snapshot takes the file out of k3s's folder, where one that was asked for is never pruned.
func (k3s) Snapshot() script.Script {
	const saved = k3sServerDir + "/db/snapshots/slipway-"
	return script.Join(
		script.Shell("rm -f %s*", saved),
		script.Command(binDir+"/k3s", "etcd-snapshot", "save", "--name", "slipway"),
		script.Shell(`mv -f %s* "$draft"`, saved))
}

func (k3s) Wipe() script.Script {
	return script.Join(
		script.Command("systemctl", "disable", "k3s"),
		script.Command("systemctl", "stop", "k3s"),
		putAside(k3sServerDir+"/db"),
		script.Command("rm", "-rf", k3sServerDir))
}

// restore starts from nothing each time, as k3s refuses a second reset. The authorities come out of the snapshot.
func (k3s) restore(snapshot string) script.Script {
	return script.Join(
		script.Command("systemctl", "stop", "k3s"),
		script.Command("rm", "-rf", k3sServerDir),
		script.Command(binDir+"/k3s", "server", "--cluster-reset", "--cluster-reset-restore-path="+snapshot))
}
