package distro

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/state"
)

// The types below are the parts of kubeadm's v1beta4 configuration that slipway sets.

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func kubeadmKind(kind string) typeMeta { return typeMeta{"kubeadm.k8s.io/v1beta4", kind} }

type initConfiguration struct {
	typeMeta
	BootstrapTokens  []bootstrapToken `json:"bootstrapTokens"`
	NodeRegistration nodeRegistration `json:"nodeRegistration"`
	localEndpoint
}

type bootstrapToken struct {
	Token string `json:"token"`
}

type localEndpoint struct {
	LocalAPIEndpoint struct {
		AdvertiseAddress string `json:"advertiseAddress"`
	} `json:"localAPIEndpoint"`
}

type nodeRegistration struct {
	Name      string `json:"name"`
	CRISocket string `json:"criSocket"`
	// Taints must be an empty list for none: left out, a control plane gets kubeadm's default.
	Taints                []taint    `json:"taints"`
	KubeletExtraArgs      []argument `json:"kubeletExtraArgs"`
	IgnorePreflightErrors []string   `json:"ignorePreflightErrors,omitempty"`
}

type taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type clusterConfiguration struct {
	typeMeta
	ClusterName          string `json:"clusterName"`
	KubernetesVersion    string `json:"kubernetesVersion"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint"`
	Networking           struct {
		PodSubnet     string `json:"podSubnet"`
		ServiceSubnet string `json:"serviceSubnet"`
	} `json:"networking"`
	APIServer         component `json:"apiServer"`
	ControllerManager component `json:"controllerManager"`
	Etcd              struct {
		Local struct {
			ImageTag string `json:"imageTag,omitempty"`
		} `json:"local"`
	} `json:"etcd"`
}

type component struct {
	CertSANs  []string   `json:"certSANs,omitempty"`
	ExtraArgs []argument `json:"extraArgs"`
}

type kubeletConfiguration struct {
	typeMeta
	VolumePluginDir string `json:"volumePluginDir"`
}

type joinConfiguration struct {
	typeMeta
	Discovery struct {
		BootstrapToken struct {
			APIServerEndpoint string   `json:"apiServerEndpoint"`
			Token             string   `json:"token"`
			CACertHashes      []string `json:"caCertHashes"`
		} `json:"bootstrapToken"`
	} `json:"discovery"`
	NodeRegistration nodeRegistration `json:"nodeRegistration"`
	ControlPlane     *localEndpoint   `json:"controlPlane,omitempty"`
}

func initConfig(m Member, token string) string {
	founder := initConfiguration{
		typeMeta:         kubeadmKind("InitConfiguration"),
		BootstrapTokens:  []bootstrapToken{{token}},
		NodeRegistration: registration(m),
		localEndpoint:    advertise(m.Node),
	}
	cluster := clusterConfiguration{
		typeMeta:             kubeadmKind("ClusterConfiguration"),
		ClusterName:          m.Cluster.Spec.Name,
		KubernetesVersion:    m.Cluster.Pins.Release,
		ControlPlaneEndpoint: apiAt(state.APIName),
		APIServer: component{
			CertSANs: m.certificateNames(),
			ExtraArgs: []argument{
				{"encryption-provider-config", encryptionConfigPath},
				// Without it, an API server that is told to stop waits a minute for its watches.
				{"shutdown-watch-termination-grace-period", "2s"},
			},
		},
		ControllerManager: component{ExtraArgs: []argument{{"flex-volume-plugin-dir", volumePluginDir}}},
	}
	if m.Snapshot != "" {
		founder.NodeRegistration.IgnorePreflightErrors = append([]string{"DirAvailable--var-lib-etcd"}, m.Cluster.Pins.IgnorePreflightErrors...)
	}
	cluster.Etcd.Local.ImageTag = m.Cluster.Pins.EtcdImageTag
	cluster.Networking.PodSubnet = m.Cluster.Ranges.Pods.String()
	cluster.Networking.ServiceSubnet = m.Cluster.Ranges.Services.String()
	kubelet := kubeletConfiguration{typeMeta{"kubelet.config.k8s.io/v1beta1", "KubeletConfiguration"}, volumePluginDir}
	// The leading marker keeps kubeadm from reading the file as one JSON value.
	return strings.Join([]string{"", document(founder), document(cluster), document(kubelet)}, "---\n")
}

func joinConfig(m Member, token string) (string, error) {
	authorities, err := cert.ParseCertsPEM([]byte(m.Cluster.Keys.ServerCA))
	if err != nil {
		return "", err
	}
	config := joinConfiguration{typeMeta: kubeadmKind("JoinConfiguration"), NodeRegistration: registration(m)}
	discovery := &config.Discovery.BootstrapToken
	discovery.APIServerEndpoint, discovery.Token = m.joinAddress(), token
	discovery.CACertHashes = []string{fmt.Sprintf("sha256:%x", sha256.Sum256(authorities[0].RawSubjectPublicKeyInfo))}
	if m.Node.IsControlPlane() {
		config.ControlPlane = new(advertise(m.Node))
	}
	return document(config), nil
}

func advertise(node state.Node) (endpoint localEndpoint) {
	endpoint.LocalAPIEndpoint.AdvertiseAddress = node.PrivateIPv4
	return endpoint
}

func registration(m Member) nodeRegistration {
	r := nodeRegistration{
		Name:                  m.Node.Name,
		CRISocket:             "unix:///run/containerd/containerd.sock",
		Taints:                []taint{},
		KubeletExtraArgs:      []argument{{"cloud-provider", "external"}, {"node-ip", m.Node.PrivateIPv4}},
		IgnorePreflightErrors: m.Cluster.Pins.IgnorePreflightErrors,
	}
	for _, t := range m.Taints {
		r.Taints = append(r.Taints, taint(t))
	}
	return r
}

// encryptionConfig encrypts Secrets in etcd with a key in base64.
func encryptionConfig(key string) string {
	return fmt.Sprintf(`apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox: {keys: [{name: slipway, secret: %q}]}
`, key)
}
