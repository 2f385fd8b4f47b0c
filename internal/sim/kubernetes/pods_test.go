package kubernetes_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

// withWorkers returns a running cluster whose workers web-1 and web-2 have the label pool=web.
func withWorkers(t *testing.T) *world {
	w := running(t)
	for _, name := range []string{"web-1", "web-2"} {
		worker := w.machine(name)
		worker.Labels = map[string]string{"pool": "web"}
		w.join(worker)
	}
	w.awaitRollout(3)
	return w
}

// deploy applies the Deployment app, whose pods want the workers.
func (w *world) deploy(replicas int, container string) {
	w.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app, namespace: default}, spec: {replicas: %d,
  selector: {matchLabels: {app: app}}, template: {metadata: {labels: {app: app}}, spec: {nodeSelector: {pool: web}, containers: [{name: app, %s}]}}}}`,
		replicas, container))
}

func (w *world) budget(name, limit string) {
	w.apply(fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: default},
  spec: {selector: {matchLabels: {app: app}}, %s}}`, name, limit))
}

// awaitPods waits until the default namespace has just these pods, each written as its node and state.
func (w *world) awaitPods(want ...string) {
	w.Helper()
	var got []string
	pollUntil(func() bool {
		got = nil
		for _, pod := range w.cluster.Pods("default") {
			state := string(pod.Phase)
			if pod.Terminating {
				state = "Terminating"
			}
			got = append(got, pod.Node+" "+state)
		}
		slices.Sort(got)
		return slices.Equal(want, got)
	})
	require.Equal(w, want, got)
}

func (w *world) cordon(node string) {
	_, err := w.core().Nodes().Patch(w.Context(), node, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	require.NoError(w, err)
}

// evictFrom evicts the one running pod of app on a node.
func (w *world) evictFrom(node string) error {
	pods, err := w.core().Pods("").List(w.Context(), metav1.ListOptions{LabelSelector: "app=app", FieldSelector: "status.phase=Running,spec.nodeName=" + node})
	require.NoError(w, err)
	require.Len(w, pods.Items, 1)
	return w.core().Pods("default").EvictV1(w.Context(), &policyv1.Eviction{Namespace: "default", Name: pods.Items[0].Name})
}

func TestSchedulerSaysWhyAPodDoesNotFit(t *testing.T) {
	w := withWorkers(t)
	w.cordon("web-2")
	w.deploy(2, `image: app, resources: {limits: {cpu: 1100m}}`)
	w.awaitPods(" Pending", "web-1 Running")
	pending, err := w.core().Pods("default").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
	require.NoError(t, err)
	require.Equal(t, "ReplicaSet", pending.Items[0].OwnerReferences[0].Kind)
	require.Equal(t, corev1.PodReasonUnschedulable, pending.Items[0].Status.Conditions[0].Reason)
	require.Equal(t, "0/3 nodes are available: 1 Insufficient cpu, 1 node(s) didn't match Pod's node affinity/selector, 1 node(s) were unschedulable.",
		pending.Items[0].Status.Conditions[0].Message)

	more := w.machine("web-3")
	more.Labels = map[string]string{"pool": "web"}
	w.join(more)
	w.awaitPods("web-1 Running", "web-3 Running")
}

func TestHostPortsAndAntiAffinityKeepPodsApart(t *testing.T) {
	w := running(t)
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default, labels: {app: a}}, spec: {containers: [{name: a, image: a, ports: [{containerPort: 80}]}], %s}}"
	w.apply(fmt.Sprintf(pod, "a", "hostNetwork: true"))
	w.awaitPods("cp-1 Running")
	w.apply(fmt.Sprintf(pod, "b", "hostNetwork: true"))
	w.apply(fmt.Sprintf(pod, "c", `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: a}}}]}}`))
	w.apply(fmt.Sprintf(pod, "d", "hostNetwork: false"))
	w.awaitPods(" Pending", " Pending", "cp-1 Running", "cp-1 Running")

	require.NoError(t, w.cluster.CompletePod("default", "a"))
	w.awaitPods(" Pending", "cp-1 Running", "cp-1 Running", "cp-1 Succeeded")
}

func TestLocalVolumePinsItsPod(t *testing.T) {
	w := withWorkers(t)
	w.cordon("web-2")
	w.apply(`
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {storageClassName: local, capacity: {storage: 1Gi}, local: {path: /data},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [web-2]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default}, spec: {storageClassName: local, resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: default}, spec: {containers: [{name: db, image: db}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`)
	w.awaitStuck("db", "Unschedulable")
	_, err := w.core().Nodes().Patch(t.Context(), "web-2", types.MergePatchType, []byte(`{"spec":{"unschedulable":null}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	w.awaitPods("web-2 Running")
}

func TestEvictionKeepsWithinTheBudget(t *testing.T) {
	for _, limit := range []string{"minAvailable: 1", "minAvailable: 50%", "maxUnavailable: 1"} {
		t.Run(limit, func(t *testing.T) {
			w := withWorkers(t)
			w.deploy(2, "image: app")
			w.budget("guard", limit)
			w.awaitPods("web-1 Running", "web-2 Running")
			w.cordon("web-1")
			w.cordon("web-2")

			require.NoError(t, w.evictFrom("web-1"))
			err := w.evictFrom("web-2")
			require.True(t, apierrors.IsTooManyRequests(err), err)
			cause, _ := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
			require.Equal(t, "The disruption budget guard needs 1 healthy pods and has 1 currently", cause.Message)
			w.awaitPods(" Pending", "web-2 Running")
			budget, _ := kubernetes.Get[*policyv1.PodDisruptionBudget](w.cluster, "default", "guard")
			require.Equal(t, policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, ExpectedPods: 2, DesiredHealthy: 1, CurrentHealthy: 1}, budget.Status)

			w.budget("second", limit)
			require.True(t, apierrors.IsInternalError(w.evictFrom("web-2")))
		})
	}
}

func TestPodOnADeadNodeStaysUntilTheNodeGoes(t *testing.T) {
	w := withWorkers(t)
	w.deploy(2, "image: app")
	w.awaitPods("web-1 Running", "web-2 Running")
	w.nodes["web-1"].Stop()
	w.awaitPods("web-1 Terminating", "web-2 Running", "web-2 Running")
	require.NoError(t, w.core().Nodes().Delete(t.Context(), "web-1", metav1.DeleteOptions{}))
	w.awaitPods("web-2 Running", "web-2 Running")
}

func TestRollKeepsTheOldPodsUntilNewOnesRun(t *testing.T) {
	w := withWorkers(t)
	w.deploy(2, "image: app")
	w.awaitPods("web-1 Running", "web-2 Running")
	old := w.cluster.Pods("default")

	w.deploy(2, "image: app, resources: {requests: {memory: 4Gi}}")
	w.awaitPods(" Pending", "web-1 Running", "web-2 Running")

	w.deploy(2, "image: newer")
	w.eventually("only new pods run", func() bool {
		pods := w.cluster.Pods("default")
		return len(pods) == 2 && !slices.ContainsFunc(pods, func(pod kubernetes.PodInfo) bool { return !pod.Ready || pod.Terminating || slices.Contains(old, pod) })
	})
	require.Equal(t, http.StatusOK, w.status(w.admin(), "DELETE", "/apis/apps/v1/namespaces/default/deployments/app"))
	w.awaitPods()
}

func TestEndlessReplacementLeavesTheAPIAnswering(t *testing.T) {
	w := running(t)
	w.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app, namespace: default}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {nodeName: nowhere, containers: [{name: a, image: a}]}}}}`)
	w.eventually("the controllers are at it", func() bool { return len(kubernetes.List[*appsv1.ReplicaSet](w.cluster)) == 4 })
	require.Equal(t, http.StatusOK, w.status(w.admin(), "GET", "/readyz"))
}

func TestDaemonSetRollsOneNodeAtATime(t *testing.T) {
	w := withWorkers(t)
	const set = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: default}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {pool: web}, containers: [{name: a, image: a, resources: {requests: {cpu: %d}}}]}}}}`
	w.apply(fmt.Sprintf(set, 1))
	w.awaitPods("web-1 Running", "web-2 Running")
	w.apply(fmt.Sprintf(set, 3))
	w.eventually("the roll sticks at the first node", func() bool {
		pods := w.cluster.Pods("default")
		return len(pods) == 2 && pods[0].Ready != pods[1].Ready && (pods[0].Node == "" || pods[1].Node == "")
	})
	w.apply(fmt.Sprintf(set, 0))
	w.awaitPods("web-1 Running", "web-2 Running")
}
