package kube_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func TestUncordonUndoesOnlyItsOwnCordon(t *testing.T) {
	w := newWorker(t)
	cycle := func() (cordoned bool) {
		for range 2 {
			require.NoError(t, w.client.Cordon(t.Context(), "old"))
			require.True(t, w.node("old").Spec.Unschedulable)
		}
		for range 2 {
			require.NoError(t, w.client.Uncordon(t.Context(), "old"))
		}
		return w.node("old").Spec.Unschedulable
	}
	require.False(t, cycle())
	w.apply(`{apiVersion: v1, kind: Node, metadata: {name: old}, spec: {unschedulable: true}}`)
	require.True(t, cycle())
}

func TestMarkChangesOnlyItsOwn(t *testing.T) {
	w := newWorld(t, kubernetes.K3s)
	w.awaitReadiness("cp-1", true)
	w.eventually(func() bool { return len(w.node("cp-1").Spec.Taints) == 1 })
	original := w.node("cp-1")
	require.True(t, kube.HasMarks(original, nil, nil))
	mark := func(labels map[string]string, taints ...corev1.Taint) {
		require.False(t, kube.HasMarks(w.node("cp-1"), labels, taints))
		require.NoError(t, w.client.Mark(t.Context(), "cp-1", labels, taints))
		node := w.node("cp-1")
		require.True(t, kube.HasMarks(node, labels, taints))
		require.Len(t, node.Labels, len(original.Labels)+len(labels))
		for key, value := range labels {
			require.Contains(t, node.Labels, key)
			require.Equal(t, value, node.Labels[key])
		}
		require.ElementsMatch(t, append(taints, original.Spec.Taints...), node.Spec.Taints)
	}
	mark(map[string]string{"tier": "front", "empty": ""}, corev1.Taint{Key: "gpu", Value: "a", Effect: corev1.TaintEffectNoSchedule})
	mark(map[string]string{"tier": "back"}, corev1.Taint{Key: "gpu", Value: "b", Effect: corev1.TaintEffectNoSchedule})
	mark(map[string]string{"tier": "back"}, corev1.Taint{Key: "gpu", Value: "b", Effect: corev1.TaintEffectPreferNoSchedule})
	mark(nil)
	require.Equal(t, original.Labels, w.node("cp-1").Labels)
	require.Equal(t, original.Annotations, w.node("cp-1").Annotations)
}

func TestRacingMarksNeverMix(t *testing.T) {
	w := newWorker(t)
	before := len(w.node("old").Labels)
	var writers errgroup.Group
	for i := range 8 {
		writers.Go(func() error {
			return w.client.Mark(t.Context(), "old", map[string]string{fmt.Sprint("key-", i): ""}, nil)
		})
	}
	require.NoError(t, writers.Wait())
	require.Len(t, w.node("old").Labels, before+1)
}

func TestAnInvalidMarkIsNotRetried(t *testing.T) {
	w := newWorker(t)
	failure, marked := fault.From(w.client.Mark(t.Context(), "old", map[string]string{"no spaces": ""}, nil))
	require.True(t, marked)
	require.Equal(t, fault.Permanent, failure.Kind)
}

func TestANodeThatIsGoneNeedsNothing(t *testing.T) {
	w := newWorld(t, kubernetes.K3s)
	require.NoError(t, w.client.Cordon(t.Context(), "gone"))
	require.NoError(t, w.client.Drain(t.Context(), "gone", false, nil))
	require.NoError(t, w.client.Uncordon(t.Context(), "gone"))
	require.NoError(t, w.client.Mark(t.Context(), "gone", map[string]string{"a": "b"}, nil))
	require.NoError(t, w.client.DeleteNode(t.Context(), "gone"))
	nodes, err := w.client.Nodes(t.Context())
	require.NoError(t, err)
	require.Len(t, nodes, 1)
}

func TestDeleteNodeFreesTheNameOfOneThatNeverRegistered(t *testing.T) {
	w := newWorld(t, kubernetes.K3s)
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: web-1.node-password.k3s, namespace: kube-system}, stringData: {hash: other}}`)
	require.ErrorContains(t, w.tryJoin("web-1"), "password rejected")
	require.NoError(t, w.client.DeleteNode(t.Context(), "web-1"))
	w.join("web-1")
}

func TestDeleteNodeSaysWhatHoldsIt(t *testing.T) {
	w := newWorker(t)
	w.apply(`{apiVersion: v1, kind: Node, metadata: {name: old, finalizers: [example.com/hold]}}`)
	w.patience(brief)
	require.ErrorContains(t, w.client.DeleteNode(t.Context(), "old"), "example.com/hold")
}
