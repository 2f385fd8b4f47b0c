package kube_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func TestABootstrapTokenIsMadeAndOnlyEverExtended(t *testing.T) {
	w := newWorld(t, kubernetes.Kubeadm)
	require.ErrorContains(t, w.tryJoin("web-1"), "not authorized")
	expiryAfter := func(lifetime time.Duration) string {
		require.NoError(t, w.client.AllowBootstrapToken(t.Context(), token, lifetime))
		stored, _ := kubernetes.Get[*corev1.Secret](w.cluster, "kube-system", "bootstrap-token-abcdef")
		return string(stored.Data["expiration"])
	}
	first := expiryAfter(2 * time.Hour)
	require.NoError(t, w.tryJoin("web-1"))
	require.Equal(t, first, expiryAfter(time.Hour))
	require.Greater(t, expiryAfter(3*time.Hour), first)

	err := w.client.AllowBootstrapToken(t.Context(), "hunter2", time.Hour)
	require.Error(t, err)
	require.NotContains(t, err.Error(), "hunter2")
}

func TestSetKubeadmVersion(t *testing.T) {
	w := newWorld(t, kubernetes.Kubeadm)
	proxy, _ := kubernetes.Get[*appsv1.DaemonSet](w.cluster, "kube-system", "kube-proxy")
	require.Equal(t, "registry.k8s.io/kube-proxy:v1.33.4", proxy.Spec.Template.Spec.Containers[0].Image)
	for range 2 {
		require.NoError(t, w.client.SetKubeadmVersion(t.Context(), "v1.34.3"))
	}
	config, _ := kubernetes.Get[*corev1.ConfigMap](w.cluster, "kube-system", "kubeadm-config")
	require.Equal(t, "kind: ClusterConfiguration\nkubernetesVersion: v1.34.3\nclusterName: test\n", config.Data["ClusterConfiguration"])
	proxy, _ = kubernetes.Get[*appsv1.DaemonSet](w.cluster, "kube-system", "kube-proxy")
	require.Equal(t, "registry.k8s.io/kube-proxy:v1.34.3", proxy.Spec.Template.Spec.Containers[0].Image)

	require.NoError(t, w.client.Delete(t.Context(), w.parse(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: kube-proxy, namespace: kube-system}}`)))
	require.NoError(t, w.client.SetKubeadmVersion(t.Context(), "v1.34.4"), "a CNI may have replaced kube-proxy")
}
