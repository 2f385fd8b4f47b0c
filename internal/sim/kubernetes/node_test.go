package kubernetes_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

// awaitSilent waits until a node is unreachable, or heard from again.
func (w *world) awaitSilent(node string, silent bool) {
	w.Helper()
	w.eventually(fmt.Sprint(node, " is unreachable: ", silent), func() bool {
		return slices.Contains(w.taints(node), "node.kubernetes.io/unreachable:NoSchedule") == silent
	})
}

func TestKubeadmWorkerDependsOnTheAPIsName(t *testing.T) {
	w := withThreeMembers(t, kubernetes.Kubeadm)
	w.join(w.machine("web-1"))
	w.nodes["cp-1"].Stop()
	w.awaitSilent("web-1", true)
	w.awaitSilent("cp-2", false)
	w.entry.Store(w.configs["cp-2"])
	w.awaitSilent("web-1", false)
}

func TestK3sAgentRemembersTheServers(t *testing.T) {
	w := withThreeMembers(t, kubernetes.K3s)
	w.join(w.machine("web-1"))
	require.NoError(t, w.cluster.HangKubelet("cp-3"))
	w.awaitSilent("cp-3", true)
	require.True(t, w.cluster.EtcdMembers()[2].Healthy)

	w.nodes["cp-1"].Stop()
	w.nodes["web-1"].Stop()
	w.awaitSilent("web-1", true)
	require.NoError(t, w.nodes["web-1"].Start(t.Context()))
	require.NoError(t, w.cluster.ResumeKubelet("cp-3"))
	w.awaitSilent("web-1", false)
	w.awaitSilent("cp-3", false)
}

func TestK3sNameIsTakenUntilItsNodeIsDeleted(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	successor := w.machine("other")
	successor.Name = "web-1"
	w.join(w.machine("web-1"))
	w.nodes["web-1"].Stop()
	_, err := w.clusters.Join(t.Context(), w.joinConfig(false), successor)
	require.ErrorContains(t, err, "password rejected")

	require.NoError(t, w.core().Nodes().Delete(t.Context(), "web-1", metav1.DeleteOptions{}))
	predecessor := w.nodes["web-1"]
	w.join(successor)
	require.ErrorContains(t, predecessor.Start(t.Context()), "password rejected")
}

func TestRestartChangesTheVersionButNotTheLabels(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	config := w.machine("web-1")
	w.join(config)
	require.NoError(t, w.cluster.UnsupportedSkew())

	config.Version, config.Labels, config.Taints = "v1.37.0+k3s1", map[string]string{"late": "yes"}, []corev1.Taint{{Key: "late", Effect: "NoSchedule"}}
	w.nodes["web-1"].Stop()
	require.NoError(t, w.nodes["web-1"].Configure(config))
	require.NoError(t, w.nodes["web-1"].Start(t.Context()))
	require.Equal(t, config.Version, w.node("web-1").Status.NodeInfo.KubeletVersion)
	require.NotContains(t, w.node("web-1").Labels, "late")
	require.NotContains(t, w.taints("web-1"), "late:NoSchedule")
	require.ErrorContains(t, w.cluster.UnsupportedSkew(), "the kubelet of web-1")
}

func TestKubeadmJoinGoesByTheStoredConfiguration(t *testing.T) {
	w := newWorld(t, kubernetes.Kubeadm).found()
	far, next := w.machine("web-1"), w.machine("cp-2")
	far.Version, next.Version = "v1.38.0", "v1.37.1"
	_, err := w.clusters.Join(t.Context(), w.joinConfig(false), far)
	require.ErrorContains(t, err, "control plane version >= 1.37.0. Current version: v1.36.3")

	w.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kubeadm-config, namespace: kube-system},
  data: {ClusterConfiguration: "{kubernetesVersion: v1.37.1, apiServer: {certSANs: [new.test]}}"}}`)
	w.join(next)
	require.NoError(t, w.cluster.UnsupportedSkew())
	w.eventually("it shows its API server", func() bool {
		pod, _ := kubernetes.Get[*corev1.Pod](w.cluster, "kube-system", "kube-apiserver-cp-2")
		return pod != nil && pod.Spec.Containers[0].Image == "registry.k8s.io/kube-apiserver:v1.37.1" && pod.Annotations[corev1.MirrorPodAnnotationKey] != ""
	})

	join, worker := w.joinConfig(false), w.machine("web-2")
	join.Server = "new.test:6443"
	_, err = w.clusters.Join(t.Context(), join, worker)
	require.ErrorContains(t, err, "not new.test")
	w.entry.Store(&next)
	_, err = w.clusters.Join(t.Context(), join, worker)
	require.NoError(t, err)
}

func TestBootstrapTokenIsItsSecret(t *testing.T) {
	w := newWorld(t, kubernetes.Kubeadm).found()
	worker := w.machine("web-1")
	join := func() error {
		_, err := w.clusters.Join(t.Context(), w.joinConfig(false), worker)
		return err
	}
	renew := func(expiration time.Time, groups string) {
		w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: bootstrap-token-abcdef, namespace: kube-system}, type: bootstrap.kubernetes.io/token,
  stringData: {token-id: abcdef, token-secret: 0123456789abcdef, expiration: %q, auth-extra-groups: %q,
  usage-bootstrap-authentication: "true", usage-bootstrap-signing: "true"}}`, expiration.Format(time.RFC3339), groups))
	}
	const joiners = "system:bootstrappers:kubeadm:default-node-token"

	w.cluster.ExpireBootstrapTokens()
	require.ErrorContains(t, join(), "does not know")
	renew(time.Now().Add(-time.Minute), joiners)
	require.ErrorContains(t, join(), "does not know")
	renew(time.Now().Add(time.Hour), "")
	require.ErrorContains(t, join(), "forbidden")
	renew(time.Now().Add(time.Hour), joiners)
	require.NoError(t, join())
}

func TestStaticPodsOutliveTheKubeletButNotTheMachine(t *testing.T) {
	w := newWorld(t, kubernetes.Kubeadm).found()
	w.nodes["cp-1"].StopKubelet()
	w.awaitSilent("cp-1", true)
	require.False(t, w.cluster.LostQuorum())
	w.configs["cp-1"].Host.Down()
	w.eventually("etcd is down", w.cluster.LostQuorum)
}

func TestPodStartsAnewOnlyAfterAReboot(t *testing.T) {
	w := running(t)
	w.applySecret("wrong")
	restart := func(bootID string) {
		config := *w.configs["cp-1"]
		config.BootID = bootID
		w.nodes["cp-1"].Stop()
		require.NoError(t, w.nodes["cp-1"].Configure(config))
		require.NoError(t, w.nodes["cp-1"].Start(t.Context()))
	}

	restart("")
	w.join(w.machine("web-1"))
	w.awaitRollout(2)
	restart("second")
	w.awaitStuck(ccm, "unable to authenticate")
}
