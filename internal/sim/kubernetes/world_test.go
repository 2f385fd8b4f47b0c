package kubernetes_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/vnet"
)

const (
	cloudToken     = "cloud-token"
	serverToken    = "server-secret"
	agentToken     = "agent-secret"
	bootstrapToken = "abcdef.0123456789abcdef"
	apiName        = "api.test"
)

// A world is a cloud with one cluster, whose nodes the test starts and stops itself.
type world struct {
	*testing.T
	api      *hetzner.API
	cloud    *hcloud.Client
	network  *vnet.Network
	private  *hcloud.Network
	clusters *kubernetes.Clusters

	config  kubernetes.ClusterConfig
	cluster *kubernetes.Cluster
	// entry is the control plane that the API's name leads to.
	entry   atomic.Pointer[kubernetes.NodeConfig]
	configs map[string]*kubernetes.NodeConfig
	nodes   map[string]*kubernetes.Node
}

func newWorld(t *testing.T, distribution kubernetes.Distribution) *world {
	t.Parallel()
	api, err := hetzner.New(hetzner.Config{Projects: []hetzner.Project{{Name: "p", Tokens: []hetzner.Token{{Secret: cloudToken}}}}})
	require.NoError(t, err)
	t.Cleanup(api.Close)
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)

	w := &world{T: t, api: api, network: vnet.New(nil), nodes: map[string]*kubernetes.Node{}, configs: map[string]*kubernetes.NodeConfig{}}
	w.cloud = hcloud.NewClient(hcloud.WithEndpoint(server.URL+"/v1"), hcloud.WithToken(cloudToken))
	w.clusters = kubernetes.New(kubernetes.Options{Waits: latency.Profile{Rollout: 10 * time.Millisecond, Drain: 10 * time.Millisecond}, Speed: 1000, Cloud: api})
	t.Cleanup(w.clusters.Close)
	_, ipRange, _ := net.ParseCIDR("10.0.0.0/16")
	w.private, _, err = w.cloud.Network.Create(t.Context(), hcloud.NetworkCreateOpts{
		Name: "private", IPRange: ipRange,
		Subnets: []hcloud.NetworkSubnet{{Type: "cloud", NetworkZone: "eu-central", IPRange: ipRange}},
	})
	require.NoError(t, err)

	w.config = kubernetes.ClusterConfig{Distribution: distribution, ServerCA: w.newCA(), EtcdCA: w.newCA(), PodCIDR: netip.MustParsePrefix("10.244.0.0/16")}
	if distribution == kubernetes.K3s {
		w.config.ClientCA = w.newCA()
		w.config.Token, w.config.AgentToken, w.config.BundledCNI = serverToken, agentToken, true
	} else {
		w.config.ClientCA, w.config.Endpoint, w.config.ClusterConfiguration = w.config.ServerCA, apiName+":6443", "kubernetesVersion: v1.36.3"
		w.config.BootstrapTokens = []kubernetes.BootstrapToken{{Token: bootstrapToken, TTL: 24 * time.Hour}}
	}
	return w
}

func (w *world) newCA() kubernetes.KeyPair {
	ca, err := kubernetes.NewCA("test")
	require.NoError(w, err)
	return ca
}

// machine makes a server, and returns a sound configuration for its node.
func (w *world) machine(name string) kubernetes.NodeConfig {
	_, _, err := w.cloud.Server.Create(w.Context(), hcloud.ServerCreateOpts{
		Name: name, ServerType: &hcloud.ServerType{Name: "cpx22"}, Image: &hcloud.Image{Name: "ubuntu-24.04"},
		Location: &hcloud.Location{Name: "fsn1"}, Networks: []*hcloud.Network{w.private},
	})
	require.NoError(w, err)
	server, err := w.api.FindServer(cloudToken, name)
	require.NoError(w, err)
	host := w.network.NewHost(vnet.Addresses{Public: server.PublicIPv4, Private: server.Private.IP, NetworkID: w.private.ID})
	host.Up()
	w.Cleanup(host.Remove)
	return kubernetes.NodeConfig{
		Name: name, Version: "v1.36.3", Host: host, ExternalCloudProvider: true, Password: rand.Text(), SANs: []string{apiName},
		Address: server.Private.IP, OverlayAddress: server.Private.IP,
		Resolve: func(string) (netip.Addr, error) { return w.entry.Load().Address, nil },
	}
}

// found starts the control plane cp-1.
func (w *world) found(taints ...corev1.Taint) *world {
	founder := w.machine("cp-1")
	founder.Taints, w.configs["cp-1"] = taints, &founder
	w.entry.Store(&founder)
	node, err := w.clusters.Found(w.config, founder)
	require.NoError(w, err)
	require.NoError(w, node.Start(w.Context()))
	w.cluster, w.nodes["cp-1"] = node.Cluster(), node
	return w
}

func (w *world) joinConfig(controlPlane bool) kubernetes.JoinConfig {
	join := kubernetes.JoinConfig{Distribution: w.config.Distribution, Server: apiName + ":6443", Token: agentToken, ControlPlane: controlPlane}
	if w.config.Distribution == kubernetes.Kubeadm {
		join.Token = bootstrapToken
	} else if controlPlane {
		join.Token = serverToken
	}
	return join
}

// join starts nodes: control planes if their name begins with "cp", else workers.
func (w *world) join(configs ...kubernetes.NodeConfig) {
	for _, config := range configs {
		node, err := w.clusters.Join(w.Context(), w.joinConfig(strings.HasPrefix(config.Name, "cp")), config)
		require.NoError(w, err)
		require.NoError(w, node.Start(w.Context()))
		w.nodes[config.Name], w.configs[config.Name] = node, &config
	}
}

// credentials trust one CA, and carry a certificate in a group if signer is given.
func (w *world) credentials(serverName string, trusted kubernetes.KeyPair, signer *kubernetes.KeyPair, group string) *tls.Config {
	config := &tls.Config{ServerName: serverName, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(trusted.Certificate)
	if signer != nil {
		ca, err := tls.X509KeyPair(signer.Certificate, signer.Key)
		require.NoError(w, err)
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(w, err)
		template := &x509.Certificate{Subject: pkix.Name{CommonName: "user", Organization: []string{group}}, NotAfter: time.Now().Add(time.Hour)}
		der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
		require.NoError(w, err)
		config.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
	}
	return config
}

// client connects to the control plane that the API's name leads to.
func (w *world) client(ca *kubernetes.KeyPair, group string) *rest.Config {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return w.network.Dial(ctx, netip.AddrPortFrom(w.entry.Load().Host.Addresses().Public, kubernetes.APIPort))
	}
	transport := &http.Transport{TLSClientConfig: w.credentials(apiName, w.config.ServerCA, ca, group), DialContext: dial}
	return &rest.Config{Host: "https://" + apiName, QPS: -1, Transport: transport}
}

func (w *world) core() *typedcorev1.CoreV1Client { return typedcorev1.NewForConfigOrDie(w.admin()) }

func (w *world) admin() *rest.Config { return w.client(&w.config.ClientCA, "system:masters") }

func (w *world) status(client *rest.Config, method, path string) int {
	request, err := http.NewRequestWithContext(w.Context(), method, client.Host+path, nil)
	require.NoError(w, err)
	response, err := client.Transport.RoundTrip(request)
	require.NoError(w, err)
	require.NoError(w, response.Body.Close())
	return response.StatusCode
}

func (w *world) apply(manifests string) { require.NoError(w, w.cluster.Apply(manifests)) }

func (w *world) applySecret(token string) {
	w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: hcloud, namespace: kube-system}, stringData: {token: %s, network: private}}`, token))
}

// install applies the mirror's stand-ins, set up as a user would.
func (w *world) install(addons ...string) {
	for _, name := range addons {
		w.apply(configure.Replace(w.read(filepath.Join("..", "mirror", "manifests", name+".yaml"))))
	}
}

var configure = strings.NewReplacer(
	"--kube-subnet-mgr]", "--kube-subnet-mgr, --iface-can-reach=10.0.0.1]",
	"        - --kube-subnet-mgr\n", "        - --kube-subnet-mgr\n        - --iface-can-reach=10.0.0.1\n",
	"            - name: HCLOUD_TOKEN\n", `            - {name: HCLOUD_NETWORK_ROUTES_ENABLED, value: "false"}
            - {name: HCLOUD_LOAD_BALANCERS_LOCATION, value: fsn1}
            - {name: HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP, value: "true"}
            - {name: HCLOUD_VOLUME_EXTRA_LABELS, value: "owner=test"}
            - name: HCLOUD_TOKEN
`)

func (w *world) read(path string) string {
	text, err := os.ReadFile(path)
	require.NoError(w, err)
	return string(text)
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	if !pollUntil(holds) {
		require.Failf(w, "never happened", "%s\npods: %q\ncloud: %v", what, w.waitingPods(), w.cluster.CloudErrors())
	}
}

func pollUntil(holds func() bool) bool {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

// waitingPods returns a line for each pod that is not running, with the reason.
func (w *world) waitingPods() (lines []string) {
	for _, pod := range kubernetes.List[*corev1.Pod](w.cluster) {
		if pod.Spec.NodeName == "" {
			lines = append(lines, pod.Name+" Unschedulable")
		}
		for _, container := range pod.Status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil {
				lines = append(lines, pod.Name+" "+waiting.Reason+" "+waiting.Message)
			}
		}
	}
	return lines
}

func (w *world) awaitStuck(workload, why string) {
	w.Helper()
	w.eventually(workload+" is held up by "+why, func() bool {
		return slices.ContainsFunc(w.waitingPods(), func(line string) bool { return strings.HasPrefix(line, workload) && strings.Contains(line, why) })
	})
}

func (w *world) awaitRollout(nodes int) {
	w.Helper()
	w.eventually("all is ready", func() bool { return len(w.cluster.ReadyNodes()) == nodes && len(w.waitingPods()) == 0 })
}

func (w *world) node(name string) *corev1.Node {
	node, _ := kubernetes.Get[*corev1.Node](w.cluster, "", name)
	return node
}

func (w *world) awaitGone(node string) {
	w.Helper()
	w.eventually(node+" is gone", func() bool { return w.node(node) == nil })
}

func (w *world) awaitReady(nodes ...string) {
	w.Helper()
	w.eventually(fmt.Sprint("just ", nodes, " are ready"), func() bool { return slices.Equal(w.cluster.ReadyNodes(), nodes) })
}

func (w *world) taints(node string) (taints []string) {
	for _, taint := range w.node(node).Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	return taints
}
