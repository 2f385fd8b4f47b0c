package kubernetes

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/sim/vnet"
)

// APIPort is where every control plane serves the API.
const APIPort = 6443

// A Distribution is the program that made a cluster.
type Distribution string

// The distributions that are modelled.
const (
	K3s     Distribution = "k3s"
	Kubeadm Distribution = "kubeadm"
)

// A KeyPair is the exact bytes of a CA's two PEM files. In place of a zero
// KeyPair a new CA is generated, as the real programs do.
type KeyPair struct {
	Certificate, Key []byte
}

// ClusterConfig is what the first control plane decides for a whole cluster.
type ClusterConfig struct {
	Distribution Distribution
	// ServerCA signs the API's certificates and ClientCA those of its users.
	// kubeadm has one CA for both, so its ClientCA is not read.
	ServerCA, ClientCA KeyPair
	// EtcdCA signs the certificates of etcd and of its clients: etcd/server-ca on k3s, etcd/ca on kubeadm.
	EtcdCA               KeyPair
	PodCIDR, ServiceCIDR netip.Prefix
	// Shared holds, by name, the settings or files that every control plane
	// must have alike.
	Shared map[string]string

	// Token and AgentToken are k3s's, as written: bare or in the K10 form.
	Token, AgentToken string
	// BundledCNI is k3s's flannel; BundledCloudController is its own cloud
	// controller, which takes the nodes before Hetzner's can.
	BundledCNI, BundledCloudController bool
	// SQLite is k3s without etcd.
	SQLite bool

	// BootstrapTokens are kubeadm's.
	BootstrapTokens []BootstrapToken
	// ClusterConfiguration is the YAML that kubeadm keeps in the ConfigMap kubeadm-config.
	ClusterConfiguration string
	// Endpoint is kubeadm's controlPlaneEndpoint as host:port. Every node must
	// reach it, whichever address it discovered the cluster at.
	Endpoint string
}

// NodeConfig describes one machine to its cluster.
type NodeConfig struct {
	Name string
	// Version is the kubelet's, such as v1.36.3+k3s1.
	Version string
	// Arch is amd64 or arm64.
	Arch string
	// BootID changes when the machine boots, which starts its containers anew.
	BootID string
	// Password is what k3s keeps in /etc/rancher/node/password.
	Password string
	// Server is the host:port at which a worker calls the API. The zero value keeps the one that its join gave it.
	Server string
	// Host is nil only for a machine that is known from a snapshot alone.
	Host *vnet.Host
	// Resolve looks a host name up as the machine would, in its /etc/hosts.
	Resolve func(name string) (netip.Addr, error)
	// Address is node-ip, and a control plane's advertised address. The zero
	// value stands for the public address, which has the default route.
	Address netip.Addr
	// OverlayAddress is the address of k3s's flannel-iface, with the same default.
	OverlayAddress netip.Addr
	// SANs go into a k3s server's certificate, besides the usual names. kubeadm's come from kubeadm-config.
	SANs []string
	// Labels and Taints are the kubelet's. The role labels are added here; of
	// the taints, kubeadm's default one for control planes is the caller's to add.
	Labels map[string]string
	Taints []corev1.Taint
	// ExternalCloudProvider is the kubelet's cloud-provider=external.
	ExternalCloudProvider bool
	// MaxPods and Reserved, by flag, limit what pods get. Zero values are the kubelet's defaults.
	MaxPods  int64
	Reserved map[string]corev1.ResourceList
}

// JoinConfig tells a node how to find and trust its cluster.
type JoinConfig struct {
	Distribution Distribution
	// Server is host:port, with no scheme.
	Server string
	// Token is as written in the configuration.
	Token string
	// CACertHashes are kubeadm's pins, each "sha256:<hex>". With none the CA is
	// not checked, which kubeadm allows only with unsafeSkipCAVerification.
	CACertHashes []string
	ControlPlane bool
	// Shared is compared with the cluster's when a control plane joins.
	Shared map[string]string
}

// ParseTaint reads the kubelet's notation: key=value:Effect or key:Effect.
func ParseTaint(text string) (corev1.Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	if slices.Contains(taintEffects, taint.Effect) {
		return taint, nil
	}
	return corev1.Taint{}, fmt.Errorf("invalid taint %q: the effect must be NoSchedule, PreferNoSchedule or NoExecute", text)
}
