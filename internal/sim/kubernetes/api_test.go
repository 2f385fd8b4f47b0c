package kubernetes_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func TestOnlyAdministratorsGetIn(t *testing.T) {
	for distribution, anonymous := range map[kubernetes.Distribution]int{kubernetes.K3s: http.StatusUnauthorized, kubernetes.Kubeadm: http.StatusOK} {
		t.Run(string(distribution), func(t *testing.T) {
			w := newWorld(t, distribution).found()
			require.Equal(t, anonymous, w.status(w.client(nil, ""), "GET", "/readyz"))
			require.Equal(t, http.StatusUnauthorized, w.status(w.client(new(w.newCA()), "system:masters"), "GET", "/api/v1/nodes"))
			require.Equal(t, http.StatusForbidden, w.status(w.client(&w.config.ClientCA, "guests"), "GET", "/api/v1/nodes"))
			require.Equal(t, http.StatusOK, w.status(w.admin(), "GET", "/api/v1/nodes"))
		})
	}
}

func TestDiscoveryMapsKinds(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	groups, err := restmapper.GetAPIGroupResources(discovery.NewDiscoveryClientForConfigOrDie(w.admin()))
	require.NoError(t, err)
	mapping, err := restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(schema.GroupKind{Group: "apps", Kind: "DaemonSet"})
	require.NoError(t, err)
	require.Equal(t, appsv1.SchemeGroupVersion.WithResource("daemonsets"), mapping.Resource)
}

func TestApplyIsStrict(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: default}, spec: {selector: {matchLabels: {a: b}}, template: `
	for want, manifest := range map[string]string{
		`unknown field "dta"`:         `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}, dta: {}}`,
		`namespaces "nope" not found`: `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: nope}}`,
		"metadata.name":               `{apiVersion: v1, kind: ConfigMap, metadata: {name: A_, namespace: default}}`,
		"does not model CronJob":      `{apiVersion: batch/v1, kind: CronJob, metadata: {name: a, namespace: default}}`,
		"does not match template":     deployment + `{spec: {containers: [{name: a, image: a}]}}}}`,
		"image: Required":             deployment + `{metadata: {labels: {a: b}}, spec: {containers: [{name: a}]}}}}`,
		"duplicate entries":           deployment + `{metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, env: [{name: X}, {name: X}]}]}}}}`,
	} {
		require.ErrorContains(t, w.cluster.Apply(manifest), want)
	}
}

func TestApplyTracksManagers(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	configMaps := dynamic.NewForConfigOrDie(w.admin()).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace("default")
	apply := func(manager, data string) (*unstructured.Unstructured, error) {
		body := `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: ` + data + `}`
		return configMaps.Patch(t.Context(), "a", types.ApplyPatchType, []byte(body), metav1.PatchOptions{FieldManager: manager})
	}

	_, err := apply("", "{a: b}")
	require.ErrorContains(t, err, "fieldManager")
	first, err := apply("one", "{a: b}")
	require.NoError(t, err)
	again, err := apply("one", "{a: b}")
	require.NoError(t, err)
	require.Equal(t, first.GetResourceVersion(), again.GetResourceVersion())
	_, err = apply("two", "{a: c}")
	require.True(t, apierrors.IsConflict(err), err)
	_, err = apply("one", "{d: e}")
	require.NoError(t, err)
	stored, _ := kubernetes.Get[*corev1.ConfigMap](w.cluster, "default", "a")
	require.Equal(t, map[string]string{"d": "e"}, stored.Data)
}

func TestWatchFollowsOneNode(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	nodes := dynamic.NewForConfigOrDie(w.admin()).Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	options := metav1.ListOptions{FieldSelector: "metadata.name=web-2"}
	before, err := nodes.List(t.Context(), options)
	require.NoError(t, err)
	require.Empty(t, before.Items)

	w.join(w.machine("web-1"), w.machine("web-2"))
	options.ResourceVersion = before.GetResourceVersion()
	watcher, err := nodes.Watch(t.Context(), options)
	require.NoError(t, err)
	defer watcher.Stop()
	require.NoError(t, nodes.Delete(t.Context(), "web-2", metav1.DeleteOptions{}))

	require.Equal(t, watch.Added, (<-watcher.ResultChan()).Type)
	for event := range watcher.ResultChan() {
		require.Equal(t, "web-2", event.Object.(*unstructured.Unstructured).GetName())
		if event.Type == watch.Deleted {
			return
		}
	}
	t.Fatal("the watch ended before the deletion")
}
