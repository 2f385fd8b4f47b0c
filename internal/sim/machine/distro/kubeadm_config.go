package distro

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/strict"
)

const (
	kubeadmAPI = "kubeadm.k8s.io/v1beta4"
	kubeletAPI = "kubelet.config.k8s.io/v1beta1"

	defaultServiceSubnet = "10.96.0.0/12"
	defaultTokenTTL      = 24 * time.Hour
)

// kubeadmConfig is a file's documents. The types have the fields that are modelled, out of
// https://kubernetes.io/docs/reference/config-api/kubeadm-config.v1beta4/.
type kubeadmConfig struct {
	init    initConfiguration
	cluster clusterConfiguration
	join    joinConfiguration
}

type initConfiguration struct {
	metav1.TypeMeta
	BootstrapTokens []struct {
		Token       string           `json:"token"`
		Description string           `json:"description"`
		TTL         *metav1.Duration `json:"ttl"`
	} `json:"bootstrapTokens"`
	NodeRegistration nodeRegistration `json:"nodeRegistration"`
	LocalAPIEndpoint apiEndpoint      `json:"localAPIEndpoint"`
}

type joinConfiguration struct {
	metav1.TypeMeta
	Discovery struct {
		BootstrapToken struct {
			APIServerEndpoint        string   `json:"apiServerEndpoint"`
			Token                    string   `json:"token"`
			CACertHashes             []string `json:"caCertHashes"`
			UnsafeSkipCAVerification bool     `json:"unsafeSkipCAVerification"`
		} `json:"bootstrapToken"`
	} `json:"discovery"`
	NodeRegistration nodeRegistration `json:"nodeRegistration"`
	ControlPlane     *struct {
		LocalAPIEndpoint apiEndpoint `json:"localAPIEndpoint"`
	} `json:"controlPlane"`
}

type apiEndpoint struct {
	AdvertiseAddress string `json:"advertiseAddress"`
}

type nodeRegistration struct {
	Name                  string         `json:"name"`
	CRISocket             string         `json:"criSocket"`
	Taints                []corev1.Taint `json:"taints"`
	KubeletExtraArgs      []argument     `json:"kubeletExtraArgs"`
	IgnorePreflightErrors []string       `json:"ignorePreflightErrors"`
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type clusterConfiguration struct {
	metav1.TypeMeta
	Etcd struct {
		Local struct {
			ImageTag string `json:"imageTag"`
		} `json:"local"`
	} `json:"etcd"`
	ClusterName          string `json:"clusterName"`
	KubernetesVersion    string `json:"kubernetesVersion"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint"`
	ImageRepository      string `json:"imageRepository"`
	Networking           struct {
		PodSubnet     string `json:"podSubnet"`
		ServiceSubnet string `json:"serviceSubnet"`
		DNSDomain     string `json:"dnsDomain"`
	} `json:"networking"`
	APIServer struct {
		component
		CertSANs []string `json:"certSANs,omitempty"`
	} `json:"apiServer"`
	ControllerManager component `json:"controllerManager"`
	Scheduler         component `json:"scheduler"`
}

type component struct {
	ExtraArgs []argument `json:"extraArgs,omitempty"`
}

type kubeletConfiguration struct {
	metav1.TypeMeta
	CgroupDriver    string `json:"cgroupDriver"`
	FailSwapOn      bool   `json:"failSwapOn"`
	MaxPods         int32  `json:"maxPods"`
	VolumePluginDir string `json:"volumePluginDir"`
}

func parseKubeadmConfig(text []byte) (config kubeadmConfig, err error) {
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for err == nil {
		var document []byte
		if document, err = documents.Read(); err == nil {
			err = config.add(document)
		}
	}
	if errors.Is(err, io.EOF) {
		return config, nil
	}
	return config, err
}

func (c *kubeadmConfig) add(document []byte) error {
	var meta metav1.TypeMeta
	if err := yaml.Unmarshal(document, &meta); err != nil {
		return err
	}
	switch meta {
	case metav1.TypeMeta{APIVersion: kubeadmAPI, Kind: "InitConfiguration"}:
		return strict.Unmarshal(document, &c.init)
	case metav1.TypeMeta{APIVersion: kubeadmAPI, Kind: "ClusterConfiguration"}:
		return strict.Unmarshal(document, &c.cluster)
	case metav1.TypeMeta{APIVersion: kubeadmAPI, Kind: "JoinConfiguration"}:
		return strict.Unmarshal(document, &c.join)
	case metav1.TypeMeta{APIVersion: kubeletAPI, Kind: "KubeletConfiguration"}:
		return strict.Unmarshal(document, &kubeletConfiguration{})
	}
	return fmt.Errorf("unknown kind %q of %q, or one that the simulator does not model", meta.Kind, meta.APIVersion)
}

func (c initConfiguration) tokens() (tokens []kubernetes.BootstrapToken) {
	for _, t := range c.BootstrapTokens {
		tokens = append(tokens, kubernetes.BootstrapToken{Token: t.Token, TTL: cmp.Or(t.TTL, &metav1.Duration{Duration: defaultTokenTTL}).Duration})
	}
	return tokens
}

// upload returns the configuration as kubeadm keeps it in the cluster, with its defaults written out.
func (c clusterConfiguration) upload() (string, error) {
	c.ClusterName, c.ImageRepository = cmp.Or(c.ClusterName, "kubernetes"), cmp.Or(c.ImageRepository, "registry.k8s.io")
	c.Networking.ServiceSubnet = cmp.Or(c.Networking.ServiceSubnet, defaultServiceSubnet)
	c.Networking.DNSDomain = cmp.Or(c.Networking.DNSDomain, "cluster.local")
	text, err := sigsyaml.Marshal(c)
	return string(text) + "certificatesDir: /etc/kubernetes/pki\netcd:\n  local:\n    dataDir: /var/lib/etcd\n", err
}

func (r nodeRegistration) kubeletFlags() (flags []string) {
	for _, arg := range r.KubeletExtraArgs {
		flags = append(flags, "--"+arg.Name+"="+arg.Value)
	}
	return flags
}
