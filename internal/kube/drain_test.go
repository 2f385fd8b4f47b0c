package kube_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

const (
	brief   = 200 * time.Millisecond
	barePod = `{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: default}, spec: {containers: [{name: main, image: app}]}}`
)

// newWorker returns a world whose only worker is old.
func newWorker(t *testing.T) *world {
	w := newWorld(t, kubernetes.K3s)
	w.join("old")
	return w
}

func (w *world) budget(name string, minAvailable int) {
	w.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: default},
 spec: {minAvailable: %d, selector: {matchLabels: {app: web}}}}`, name, minAvailable)
}

func (w *world) localVolume() {
	w.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /data},
 nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [old]}]}]}}}}`)
	w.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	w.eventually(func() bool { return len(w.snapshot().LocalVolumes("old")) == 1 })
}

func (w *world) drain(force bool) (reports string, err error) {
	require.NoError(w, w.client.Cordon(w.Context(), "old"))
	err = w.client.Drain(w.Context(), "old", force, func(waitingFor string) { reports += waitingFor + "\n" })
	return reports, err
}

func (w *world) requireDrained(force bool) (reports string) {
	w.Helper()
	reports, err := w.drain(force)
	require.NoError(w, err)
	return reports
}

func (w *world) requireBlocked(mentions ...string) {
	w.Helper()
	_, err := w.drain(false)
	require.ErrorAs(w, err, new(*kube.Blocked))
	for _, text := range mentions {
		require.ErrorContains(w, err, text)
	}
}

func TestDrainMovesPodsAndLeavesDaemons(t *testing.T) {
	w := newWorker(t)
	w.deploy(3, "")
	w.budget("keep", 2)
	w.apply("%s", workload("DaemonSet", "logs", "", ""))
	w.awaitPods(4)
	daemon := w.podsOn("old")[0]
	w.join("new")

	w.requireDrained(false)
	require.Equal(t, []string{daemon}, w.podsOn("old"))
	require.Empty(t, w.requireDrained(false))
}

func TestDrainLeavesMirrorPods(t *testing.T) {
	w := newWorld(t, kubernetes.Kubeadm)
	etcd := func() (*corev1.Pod, bool) { return kubernetes.Get[*corev1.Pod](w.cluster, "kube-system", "etcd-cp-1") }
	w.eventually(func() bool { _, exists := etcd(); return exists })
	before, _ := etcd()

	require.NoError(t, w.client.Drain(t.Context(), "cp-1", false, nil))
	after, _ := etcd()
	require.Equal(t, before.UID, after.UID)
	require.Nil(t, after.DeletionTimestamp)
}

func TestDrainWaitsForABudget(t *testing.T) {
	w := newWorker(t)
	w.deploy(2, "")
	w.budget("keep", 2)
	w.join("new")
	require.NoError(t, w.client.Cordon(t.Context(), "old"))

	err := w.client.Drain(t.Context(), "old", false, func(waitingFor string) {
		if strings.Contains(waitingFor, "default/keep") {
			w.budget("keep", 1)
		}
	})
	require.NoError(t, err)
	require.Empty(t, w.podsOn("old"))
}

func TestABudgetBlocksUnlessForced(t *testing.T) {
	w := newWorker(t)
	w.deploy(1, "")
	pod := w.podsOn("old")[0]
	w.patience(brief)

	w.budget("keep", 1)
	w.requireBlocked("pod default/"+pod, "disruption budget default/keep")
	w.budget("other", 0)
	w.requireBlocked("pod default/"+pod, "default/keep, default/other")
	w.awaitPods(1)

	require.Contains(t, w.requireDrained(true), "default/keep")
	w.eventually(func() bool { return len(w.podsOn("old")) == 0 })
}

func TestWhatWouldBeLostBlocksBeforeAnyEviction(t *testing.T) {
	w := newWorker(t)
	w.deploy(1, "")
	w.apply(barePod)
	w.awaitPods(2)
	w.localVolume()
	before := w.cluster.Pods("default")

	w.requireBlocked("pod default/bare has no controller", "volume default/data")
	require.Equal(t, before, w.cluster.Pods("default"))

	w.requireDrained(true)
	require.Empty(t, w.podsOn("old"))
	require.Empty(t, kubernetes.List[*corev1.PersistentVolumeClaim](w.cluster))
}

func TestAFinishedPodDoesNotBlock(t *testing.T) {
	w := newWorker(t)
	w.apply(barePod)
	w.awaitPods(1)
	require.NoError(t, w.cluster.CompletePod("default", "bare"))

	w.requireDrained(false)
	for _, pod := range w.snapshot().Pods {
		require.NotEqual(t, "bare", pod.Name)
	}
}

func TestDrainDoesNotWaitForADeadKubelet(t *testing.T) {
	w := newWorker(t)
	w.deploy(1, "")
	require.NoError(t, w.cluster.HangKubelet("old"))
	w.awaitReadiness("old", false)
	pod := w.podsOn("old")[0]

	w.requireDrained(false)
	stuck, _ := kubernetes.Get[*corev1.Pod](w.cluster, "default", pod)
	require.NotNil(t, stuck.DeletionTimestamp)
}

func TestDrainDoesNotChaseAPodThatComesBack(t *testing.T) {
	w := newWorker(t)
	w.deploy(1, "nodeSelector: {kubernetes.io/hostname: old}, tolerations: [{operator: Exists}],")
	first := w.podsOn("old")[0]

	w.requireDrained(false)
	w.awaitPods(1)
	require.NotContains(t, w.podsOn("old"), first)
}

func TestACancelledForcedDrainDeletesNothing(t *testing.T) {
	w := newWorker(t)
	w.deploy(1, "")
	w.budget("keep", 1)
	w.localVolume()
	before := w.cluster.Pods("default")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.ErrorIs(t, w.client.Drain(ctx, "old", true, func(string) { cancel() }), context.Canceled)
	require.Equal(t, before, w.cluster.Pods("default"))
	require.Len(t, kubernetes.List[*corev1.PersistentVolumeClaim](w.cluster), 1)
}
