package kubernetes_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func TestStaleWritesConflict(t *testing.T) {
	ctx, maps := t.Context(), newWorld(t, kubernetes.K3s).found().core().ConfigMaps("default")
	first, err := maps.Create(ctx, &corev1.ConfigMap{Name: "a"}, metav1.CreateOptions{})
	require.NoError(t, err)
	first.Data = map[string]string{"a": "b"}
	second, err := maps.Update(ctx, first, metav1.UpdateOptions{})
	require.NoError(t, err)

	_, staleUpdate := maps.Update(ctx, first, metav1.UpdateOptions{})
	_, stalePatch := maps.Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"resourceVersion":"1"}}`), metav1.PatchOptions{})
	staleDelete := maps.Delete(ctx, "a", *metav1.NewRVDeletionPrecondition(first.ResourceVersion))
	otherDelete := maps.Delete(ctx, "a", *metav1.NewPreconditionDeleteOptions("other"))
	for _, err := range []error{staleUpdate, stalePatch, staleDelete, otherDelete} {
		require.True(t, apierrors.IsConflict(err), err)
	}
	require.NoError(t, maps.Delete(ctx, "a", *metav1.NewPreconditionDeleteOptions(string(second.UID))))
	_, err = maps.Update(ctx, second, metav1.UpdateOptions{})
	require.True(t, apierrors.IsNotFound(err), err)
}

func TestPatches(t *testing.T) {
	w := running(t)
	for _, c := range []struct {
		kind  types.PatchType
		patch string
		code  int
	}{
		{types.MergePatchType, `{"metadata":{"labels":{"a":"1","b":"1"}}}`, http.StatusOK},
		{types.StrategicMergePatchType, `{"metadata":{"labels":{"a":null},"finalizers":["test.example/hold"]}}`, http.StatusOK},
		{types.JSONPatchType, `[{"op":"test","path":"/metadata/labels/b","value":"1"},{"op":"add","path":"/spec/unschedulable","value":true}]`, http.StatusOK},
		{types.JSONPatchType, `[{"op":"test","path":"/metadata/labels/b","value":"2"}]`, http.StatusUnprocessableEntity},
		{types.MergePatchType, `{"spec":{"providerID":"hcloud://0"}}`, http.StatusUnprocessableEntity},
		{types.MergePatchType, `{"spec":{"taints":[{"key":"a","effect":"NoSchedule"},{"key":"a","effect":"NoSchedule"}]}}`, http.StatusUnprocessableEntity},
		{types.MergePatchType, `{"spec":{"cordoned":true}}`, http.StatusBadRequest},
		{"application/json", `{}`, http.StatusUnsupportedMediaType},
	} {
		var code int
		w.core().RESTClient().Patch(c.kind).Resource("nodes").Name("cp-1").Body([]byte(c.patch)).Do(t.Context()).StatusCode(&code)
		require.Equal(t, c.code, code, c.patch)
	}
	node := w.node("cp-1")
	require.NotContains(t, node.Labels, "a")
	require.Len(t, node.Finalizers, 2, "a strategic patch merges this list with k3s's own entry")
	w.eventually("the cordon is a taint", func() bool { return len(w.taints("cp-1")) == 1 })
}
