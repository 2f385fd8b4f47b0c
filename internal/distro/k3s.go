package distro

import (
	"crypto/sha256"
	"fmt"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

type k3s struct{}

const (
	k3sServerDir = "/var/lib/rancher/k3s/server"
	k3sTLSDir    = k3sServerDir + "/tls"
)

const k3sUnit = `[Unit]
Description=k3s %[1]s
Wants=network-online.target
After=network-online.target

[Service]
Type=notify
ExecStart=/usr/local/bin/k3s %[1]s
Restart=always
RestartSec=5s
TimeoutStartSec=0
KillMode=process
Delegate=yes
LimitNOFILE=1048576
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`

// k3sConfig is config.yaml. An agent refuses a server's keys, so those are left out when empty.
type k3sConfig struct {
	Server       string   `json:"server,omitempty"`
	Token        string   `json:"token"`
	NodeName     string   `json:"node-name"`
	NodeIP       string   `json:"node-ip"`
	FlannelIface string   `json:"flannel-iface"`
	KubeletArgs  []string `json:"kubelet-arg"`
	NodeTaints   []string `json:"node-taint,omitempty"`
	*k3sServerConfig
}

type k3sServerConfig struct {
	ClusterInit            bool     `json:"cluster-init,omitempty"`
	AgentToken             string   `json:"agent-token"`
	AdvertiseAddress       string   `json:"advertise-address"`
	TLSSANs                []string `json:"tls-san"`
	ClusterCIDR            string   `json:"cluster-cidr"`
	ServiceCIDR            string   `json:"service-cidr"`
	ClusterDNS             string   `json:"cluster-dns"`
	SecretsEncryption      bool     `json:"secrets-encryption"`
	DisableCloudController bool     `json:"disable-cloud-controller"`
	Disable                []string `json:"disable"`
	ControllerManagerArgs  []string `json:"kube-controller-manager-arg"`
}

func (k3s) Traits() Traits {
	return Traits{Files: []string{"k3s"}, Programs: []string{"k3s"}, BundlesFlannel: true, EtcdCA: "etcd/server-ca", MinCores: 1, MinMemoryGB: 2}
}

func (k3s) NewKeys(seal *secret.Key) state.Keys {
	keys := newKeys(seal, map[string]string{
		"server-ca":         "k3s-server-ca",
		"client-ca":         "k3s-client-ca",
		"request-header-ca": "k3s-request-header-ca",
		"etcd/server-ca":    "etcd-server-ca",
		"etcd/peer-ca":      "etcd-peer-ca",
	}, "server-ca", "client-ca")
	keys.WorkerToken, keys.ControlPlane.Token = seal.Seal(secret.Random(48)), seal.Seal(secret.Random(48))
	return keys
}

func (k3s) Unit(node state.Node) string {
	if node.IsControlPlane() {
		return "k3s"
	}
	return "k3s-agent"
}

func (k k3s) Setup(node state.Node, files map[string]catalog.Download) script.Setup {
	mode := "agent"
	if node.IsControlPlane() {
		mode = "server"
	}
	setup := kernelSetup()
	setup.Downloads = []script.Download{download(files["k3s"], binDir+"/k3s")}
	setup.Files = []script.File{unitFile(k.Unit(node), fmt.Sprintf(k3sUnit, mode))}
	return setup
}

func (k k3s) Start(m Member, secrets *secret.Opener) (script.Script, error) {
	var seed script.Script
	if m.Snapshot != "" {
		seed = k.restore(m.Snapshot)
	} else if m.founds() {
		seed = k.seedAuthorities(m.Cluster.Keys.ControlPlane, secrets)
	}
	return script.Join(
		script.Write(secretFile("/etc/rancher/k3s/config.yaml", document(k.config(m, secrets)))),
		seed,
		script.Command("systemctl", "enable", k.Unit(m.Node)),
		// The unit has no start timeout, so waiting for it here could last for ever.
		script.Command("systemctl", "start", "--no-block", k.Unit(m.Node)),
	), secrets.Err
}

// Retire keeps k3s down once it exits, as it does when its member is removed. Started again, it would
// rejoin, or if it was the founder, found a second cluster.
func (k3s) Retire() script.Script {
	return script.Join(
		script.Write(script.File{Path: "/etc/systemd/system/k3s.service.d/retired.conf", Mode: 0o644, Content: "[Service]\nRestart=no\n"}),
		script.Command("systemctl", "disable", "k3s"),
		script.Command("systemctl", "daemon-reload"))
}

// seedAuthorities gives the founder the keys that the other servers then fetch from it.
// k3s dies of a file that is newer than its datastore, so nothing is written once the last one is there.
func (k3s) seedAuthorities(keys state.ControlPlaneKeys, secrets *secret.Opener) script.Script {
	last := secretFile(k3sTLSDir+"/service.key", secrets.Open(keys.ServiceAccount.Private))
	return script.Join(
		script.Shell("if [ ! -e %s ]; then", last.Path),
		script.Write(append(authorityFiles(k3sTLSDir, keys, secrets), last)...),
		"fi\n")
}

func (k3s) config(m Member, secrets *secret.Opener) k3sConfig {
	keys, ranges := m.Cluster.Keys, m.Cluster.Ranges
	// The hash makes the node check the cluster's CA before it sends the secret.
	token := func(user string, password secret.Sealed) string {
		return fmt.Sprintf("K10%x::%s:%s", sha256.Sum256([]byte(keys.ServerCA)), user, secrets.Open(password))
	}
	config := k3sConfig{
		Token:        token("node", keys.WorkerToken),
		NodeName:     m.Node.Name,
		NodeIP:       m.Node.PrivateIPv4,
		FlannelIface: m.Node.Interface,
		KubeletArgs:  []string{"cloud-provider=external", "volume-plugin-dir=" + volumePluginDir},
	}
	if !m.founds() {
		config.Server = "https://" + m.joinAddress()
	}
	for _, taint := range m.Taints {
		config.NodeTaints = append(config.NodeTaints, taint.String())
	}
	if m.Node.IsControlPlane() {
		config.Token = token("server", keys.ControlPlane.Token)
		config.k3sServerConfig = &k3sServerConfig{
			ClusterInit:            m.founds(),
			AgentToken:             secrets.Open(keys.WorkerToken),
			AdvertiseAddress:       m.Node.PrivateIPv4,
			TLSSANs:                m.certificateNames(),
			ClusterCIDR:            ranges.Pods.String(),
			ServiceCIDR:            ranges.Services.String(),
			ClusterDNS:             ranges.DNS().String(),
			SecretsEncryption:      true,
			DisableCloudController: true,
			Disable:                []string{"servicelb", "traefik", "local-storage", "metrics-server"},
			ControllerManagerArgs:  []string{"flex-volume-plugin-dir=" + volumePluginDir},
		}
	}
	return config
}
