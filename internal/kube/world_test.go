package kube_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/vnet"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

const token = "abcdef.0123456789abcdef"

var apiAddress = fmt.Sprint(state.APIName, ":", state.APIPort)

// A world is a simulated cluster. It starts with the tainted control plane cp-1.
type world struct {
	*testing.T
	access   kube.Access
	client   *kube.Client
	network  *vnet.Network
	clusters *kubernetes.Clusters
	cluster  *kubernetes.Cluster
	joining  kubernetes.JoinConfig
	machines byte
}

func newWorld(t *testing.T, distribution kubernetes.Distribution) *world {
	t.Parallel()
	w := &world{T: t, network: vnet.New(nil), clusters: kubernetes.New(kubernetes.Options{Speed: 200})}
	t.Cleanup(w.clusters.Close)
	ca := secret.NewAuthority("test")
	files := kubernetes.KeyPair{Certificate: []byte(ca.Public), Key: []byte(ca.Private)}
	config := kubernetes.ClusterConfig{Distribution: distribution, ServerCA: files, ClientCA: files}
	w.joining = kubernetes.JoinConfig{Distribution: distribution, Server: apiAddress, Token: token}
	if distribution == kubernetes.K3s {
		config.Token, config.BundledCNI, w.joining.Token = "secret", true, "secret"
	} else {
		config.Endpoint, config.ClusterConfiguration = apiAddress, "kind: ClusterConfiguration\nkubernetesVersion: v1.33.4\nclusterName: test\n"
	}
	founder := w.machine("cp-1")
	founder.Taints = []corev1.Taint{{Key: "control-plane", Effect: corev1.TaintEffectNoSchedule}}
	node, err := w.clusters.Found(config, founder)
	require.NoError(t, err)
	require.NoError(t, node.Start(t.Context()))
	w.cluster = node.Cluster()

	admin, _, err := secret.IssueClient(ca, "admin", "system:masters", time.Hour)
	require.NoError(t, err)
	w.access = kube.Access{ServerCA: ca.Public, Admin: admin, Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
		return founder.Host.Dial(ctx, netip.MustParseAddrPort(address))
	}}
	w.patience(time.Minute)
	return w
}

// patience sets how long the client waits for a drain or a busy object.
func (w *world) patience(limit time.Duration) {
	w.access.Timing = timing.New(0.01)
	w.access.Timing.Drain, w.access.Timing.Busy = limit, limit
	client, err := kube.New(w.access)
	require.NoError(w, err)
	w.Cleanup(client.Close)
	w.client = client
}

func (w *world) machine(name string) kubernetes.NodeConfig {
	w.machines++
	private := netip.AddrFrom4([4]byte{10, 0, 0, w.machines})
	host := w.network.NewHost(vnet.Addresses{Public: netip.AddrFrom4([4]byte{127, 1, 0, w.machines}), Private: private, NetworkID: 1})
	host.Up()
	w.Cleanup(host.Remove)
	return kubernetes.NodeConfig{
		Name: name, Version: "v1.33.4", Host: host, Address: private, OverlayAddress: private, SANs: []string{state.APIName},
		Resolve: func(string) (netip.Addr, error) { return netip.MustParseAddr("10.0.0.1"), nil },
	}
}

func (w *world) tryJoin(name string) error {
	node, err := w.clusters.Join(w.Context(), w.joining, w.machine(name))
	if err != nil {
		return err
	}
	return node.Start(w.Context())
}

func (w *world) join(name string) {
	require.NoError(w, w.tryJoin(name))
	w.awaitReadiness(name, true)
}

func (w *world) awaitReadiness(name string, want bool) {
	w.eventually(func() bool { ready, _, _ := kube.Readiness(w.node(name)); return ready == want })
}

func (w *world) eventually(holds func() bool) {
	w.Helper()
	require.Eventually(w, holds, time.Minute, 5*time.Millisecond)
}

func (w *world) apply(format string, args ...any) {
	require.NoError(w, w.cluster.Apply(fmt.Sprintf(format, args...)))
}

func (w *world) node(name string) *corev1.Node {
	node, _ := kubernetes.Get[*corev1.Node](w.cluster, "", name)
	return node
}

// workload returns a manifest. Both specs are YAML keys, each followed by a comma.
func workload(kind, name, spec, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: default}, spec: {%s selector: {matchLabels: {app: %[2]s}},
 template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s containers: [{name: main, image: app}]}}}}`, kind, name, spec, podSpec)
}

// deploy runs the Deployment web.
func (w *world) deploy(replicas int, podSpec string) {
	w.apply("%s", workload("Deployment", "web", fmt.Sprintf("replicas: %d,", replicas), podSpec))
	w.awaitPods(replicas)
}

func (w *world) awaitPods(ready int) {
	w.eventually(func() bool {
		return len(slices.DeleteFunc(w.cluster.Pods("default"), func(pod kubernetes.PodInfo) bool { return !pod.Ready })) == ready
	})
}

func (w *world) podsOn(node string) (names []string) {
	for _, pod := range w.cluster.Pods("default") {
		if pod.Node == node {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (w *world) snapshot() kube.Snapshot {
	s, err := w.client.Snapshot(w.Context())
	require.NoError(w, err)
	return s
}
