package kube_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func (w *world) parse(manifests ...string) (objects []*unstructured.Unstructured) {
	for _, manifest := range manifests {
		object := &unstructured.Unstructured{}
		require.NoError(w, yaml.Unmarshal([]byte("---\n"+manifest), object))
		objects = append(objects, object)
	}
	return objects
}

func TestRestartOnceForEachStamp(t *testing.T) {
	w := newWorker(t)
	objects := w.parse(workload("Deployment", "web", "", ""))
	workloads := append([]kube.Workload{{Kind: "DaemonSet", Namespace: "default", Name: "missing"}}, kube.Workloads(objects)...)
	generationAfter := func(stamp string) int64 {
		require.NoError(t, w.client.Apply(t.Context(), objects))
		require.NoError(t, w.client.Restart(t.Context(), workloads, stamp))
		web, _ := kubernetes.Get[*appsv1.Deployment](w.cluster, "default", "web")
		return web.Generation
	}
	require.EqualValues(t, 2, generationAfter(`a "first"`))
	require.EqualValues(t, 2, generationAfter(`a "first"`))
	require.EqualValues(t, 3, generationAfter("a second"))
}

func TestDeleteTakesThePodsAlong(t *testing.T) {
	w := newWorker(t)
	w.deploy(1, "")
	objects := w.parse(workload("Deployment", "web", "", ""), `{apiVersion: example.com/v1, kind: Unknown, metadata: {name: a}}`)
	for range 2 {
		require.NoError(t, w.client.Delete(t.Context(), objects))
	}
	w.eventually(func() bool { return len(w.cluster.Pods("default")) == 0 })
}
