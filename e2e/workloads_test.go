package e2e_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

// shop is a Deployment that runs only on the pool web. A cx33 has room for one of its pods.
func shop(replicas int) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: default}
spec:
  replicas: %d
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      nodeSelector: {slipway/pool: web}
      containers: [{name: shop, image: shop, resources: {requests: {cpu: "3"}}}]`, replicas)
}

func shopBudget(minAvailable int) string {
	return fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep-shop, namespace: default},
  spec: {minAvailable: %d, selector: {matchLabels: {app: shop}}}}`, minAvailable)
}

// runShop returns when exactly that many pods run.
func runShop(w *harness.World, replicas int) {
	w.Apply(shop(replicas))
	w.Eventually("the shop runs", func() bool {
		pods := w.Kubernetes().Pods("default")
		return len(pods) == replicas && allRun(pods)
	})
}

func allRun(pods []kubernetes.PodInfo) bool {
	return !slices.ContainsFunc(pods, func(p kubernetes.PodInfo) bool { return !p.Ready })
}

const keepsake = `{apiVersion: v1, kind: ConfigMap, metadata: {name: keepsake, namespace: default}}`

// requireSameCluster requires that one cluster was ever founded, and that it still stores the keepsake.
func requireSameCluster(t *testing.T, w *harness.World) {
	t.Helper()
	require.Len(t, w.Clusters.All(), 1, "clusters founded")
	_, stored := kubernetes.Get[*corev1.ConfigMap](w.Kubernetes(), "default", "keepsake")
	require.True(t, stored, "the stored object")
	for _, member := range w.Kubernetes().EtcdMembers() {
		require.True(t, member.Healthy && !member.Learner, "etcd member %s", member.Name)
	}
	require.False(t, w.Kubernetes().LostQuorum(), "quorum was lost")
}

func requireNoneCordoned(t *testing.T, w *harness.World) {
	t.Helper()
	for _, node := range kubernetes.List[*corev1.Node](w.Kubernetes()) {
		require.False(t, node.Spec.Unschedulable, "%s is cordoned", node.Name)
	}
}

// hang silences a kubelet, and returns when Kubernetes has noticed.
func hang(t *testing.T, w *harness.World, short string) {
	t.Helper()
	require.NoError(t, w.Kubernetes().HangKubelet(w.Node(short)))
	awaitNotReady(w, short)
}

func awaitNotReady(w *harness.World, short string) {
	w.Eventually(short+" is NotReady", func() bool { return !slices.Contains(w.Kubernetes().ReadyNodes(), w.Node(short)) })
}
