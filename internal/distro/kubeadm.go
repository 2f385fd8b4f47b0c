package distro

import (
	"crypto/sha256"
	"encoding/base64"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

type kubeadm struct{}

const (
	kubeadmConfigPath = "/etc/slipway/kubeadm.yaml"
	kubeadmPKIDir     = "/etc/kubernetes/pki"
	// The API server's pod mounts the PKI folder already.
	encryptionConfigPath = kubeadmPKIDir + "/encryption.yaml"
	archivesDir          = "/var/lib/slipway/archives"
)

// containerdConfig is in version 2, which containerd 1.7 and 2 both read.
const containerdConfig = `version = 2
imports = ["/etc/containerd/conf.d/*.toml"]

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true
`

const containerdUnit = `[Unit]
Description=containerd
After=network.target

[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Restart=always
RestartSec=5
KillMode=process
Delegate=yes
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity
OOMScoreAdjust=-999

[Install]
WantedBy=multi-user.target
`

const kubeletUnit = `[Unit]
Description=kubelet
Wants=network-online.target
After=network-online.target containerd.service
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
`

func (kubeadm) Traits() Traits {
	return Traits{
		Files:    []string{"kubeadm", "kubelet", "kubectl", "containerd", "runc", "cni-plugins", "etcd"},
		Programs: []string{"kubeadm", "kubelet", "kubectl"},
		EtcdCA:   "etcd/ca", JoinsByKubeadm: true, MinCores: 2, MinMemoryGB: 2,
	}
}

func (kubeadm) NewKeys(seal *secret.Key) state.Keys {
	keys := newKeys(seal, map[string]string{"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca"}, "ca", "ca")
	// One bootstrap token serves both roles: what makes a control plane is the authorities' keys.
	token := seal.Seal(secret.Random(6) + "." + secret.Random(16))
	keys.WorkerToken, keys.ControlPlane.Token = token, token
	encryptionKey := sha256.Sum256([]byte(secret.Random(52)))
	keys.ControlPlane.EncryptionKey = seal.Seal(base64.StdEncoding.EncodeToString(encryptionKey[:]))
	return keys
}

func (kubeadm) Unit(state.Node) string { return "kubelet" }

func (kubeadm) Retire() script.Script { return "" }

func (kubeadm) Setup(node state.Node, files map[string]catalog.Download) script.Setup {
	const containerd, plugins = archivesDir + "/containerd.tar.gz", archivesDir + "/cni-plugins.tar.gz"
	setup := kernelSetup()
	setup.Programs = []string{"iptables"}
	setup.Downloads = []script.Download{
		download(files["kubeadm"], "/usr/local/bin/kubeadm"),
		download(files["kubelet"], "/usr/local/bin/kubelet"),
		download(files["kubectl"], "/usr/local/bin/kubectl"),
		download(files["runc"], "/usr/local/sbin/runc"),
		download(files["containerd"], containerd),
		download(files["cni-plugins"], plugins),
	}
	setup.Files = []script.File{
		{Path: "/etc/containerd/config.toml", Mode: 0o644, Content: containerdConfig},
		unitFile("containerd", containerdUnit),
		unitFile("kubelet", kubeletUnit),
	}
	if node.IsControlPlane() {
		const etcd = archivesDir + "/etcd.tar.gz"
		setup.Downloads = append(setup.Downloads, download(files["etcd"], etcd))
		setup.Then = script.Join(
			script.Command("tar", "-xzf", etcd, "-C", archivesDir, "--strip-components=1"),
			script.Command("mv", "-f", archivesDir+"/etcdctl", archivesDir+"/etcdutl", binDir))
	}
	setup.Then = script.Join(
		setup.Then,
		script.Command("mkdir", "-p", "/opt/cni/bin"),
		script.Command("tar", "-xzf", containerd, "-C", "/usr/local"),
		script.Command("tar", "-xzf", plugins, "-C", "/opt/cni/bin"),
		script.Command("rm", "-rf", archivesDir),
		script.Command("systemctl", "enable", "containerd", "kubelet"),
		script.Command("systemctl", "restart", "containerd"))
	return setup
}

func (k kubeadm) Start(m Member, secrets *secret.Opener) (script.Script, error) {
	token := secrets.Open(m.Cluster.Keys.WorkerToken)
	config, retry := initConfig(m, token), resetLeftovers
	command := script.Command("kubeadm", "init", "--config", kubeadmConfigPath, "--skip-token-print")
	if m.Snapshot != "" {
		retry = script.Join(retry, k.restore(m))
	} else if !m.founds() {
		var err error
		if config, err = joinConfig(m, token); err != nil {
			return "", err
		}
		retry, command = resumeOrReset, script.Shell("kubeadm join --config %s $resume", kubeadmConfigPath)
	}
	files := []script.File{secretFile(kubeadmConfigPath, config)}
	if m.Node.IsControlPlane() {
		files = append(files, k.controlPlaneFiles(m.Cluster.Keys.ControlPlane, secrets)...)
	}
	return script.Join(retry, script.Write(files...), command), secrets.Err
}

// resetLeftovers clears what kubeadm would refuse after a failed attempt. It empties the PKI folder too, so it comes first.
var resetLeftovers = script.Shell("if [ -e %s ]; then kubeadm reset -f; fi", kubeadmConfigPath)

// resumeOrReset sets $resume to the flag that carries on with a join which has come as far as etcd.
// A reset would wipe that member's data but, with no Node yet, leave it a voter: of two members, that ends the quorum.
var resumeOrReset = script.Join(`resume=
if [ -e /etc/kubernetes/manifests/etcd.yaml ]; then
resume=--skip-phases=preflight
if [ -e /etc/kubernetes/kubelet.conf ]; then resume=$resume,kubelet-start; fi
else
`, resetLeftovers, "fi\n")

func (kubeadm) controlPlaneFiles(keys state.ControlPlaneKeys, secrets *secret.Opener) []script.File {
	serviceAccount := secrets.OpenPair(keys.ServiceAccount)
	return append(authorityFiles(kubeadmPKIDir, keys, secrets),
		secretFile(kubeadmPKIDir+"/sa.key", serviceAccount.Private),
		secretFile(kubeadmPKIDir+"/sa.pub", serviceAccount.Public),
		secretFile(encryptionConfigPath, encryptionConfig(secrets.Open(keys.EncryptionKey))))
}
