package kubernetes

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A pod is the running state behind a Pod object.
type pod struct {
	name string
	node string // empty until it is scheduled
	// startedAt is when nothing more kept it from starting.
	startedAt time.Time
	// processes are its containers, from the moment at which it is ready.
	processes []process
	// published is the state in its Pod object, if it has one.
	published *podState
}

// A podState is why a pod is not ready. With no reason, it is.
type podState struct {
	node, reason, message string
}

func newPod(w *workload, node string) *pod {
	return &pod{name: w.owner.GetName() + "-" + strings.ToLower(rand.Text()[:8]), node: node}
}

func (p *pod) isReady() bool { return p.processes != nil }

func (p *pass) runPods(w *workload) {
	for _, pod := range w.pods {
		state := podState{node: pod.node}
		state.reason, state.message = p.runPod(w, pod)
		if pod.published == nil || *pod.published != state {
			pod.published = &state
			p.store.put(podObject(w, pod.name, state))
		}
	}
}

// runPod takes a pod as far as it can go, and returns what holds it up.
func (p *pass) runPod(w *workload, pod *pod) (reason, message string) {
	node, scheduled := get[*corev1.Node](p.store, "", pod.node)
	if !scheduled {
		return "Pending", "no node fits the pod's tolerations and affinity"
	}
	if pod.isReady() {
		rejoined := pod.processes[0].kubelet != p.kubelets[node.Name]
		if !rejoined && readyCondition(node).Status != corev1.ConditionUnknown {
			return "", ""
		}
		pod.processes, pod.startedAt = nil, time.Time{}
	}
	processes, reason, err := p.preparePod(w, node)
	if err != nil {
		pod.startedAt = time.Time{}
		return reason, err.Error()
	}
	if pod.startedAt.IsZero() {
		pod.startedAt = p.now
	}
	if !p.hasPassed(p.world.options.Waits.Rollout, pod.startedAt) {
		return "ContainerCreating", ""
	}
	for _, process := range processes {
		if err := p.checkProgram(process, node); err != nil {
			return "CrashLoopBackOff", err.Error()
		}
	}
	pod.processes, w.progressedAt = processes, p.now
	return "", ""
}

// preparePod does what the kubelet does before any container runs.
func (p *pass) preparePod(w *workload, node *corev1.Node) (processes []process, reason string, err error) {
	kubelet, spec, namespace := p.kubelets[node.Name], &w.template.Spec, w.owner.GetNamespace()
	switch {
	case kubelet == nil || !kubelet.isRunning():
		return nil, "ContainerStatusUnknown", fmt.Errorf("node %s is down", node.Name)
	case !spec.HostNetwork && !isReady(node):
		return nil, "ContainerCreating", fmt.Errorf("the network of node %s is not ready", node.Name)
	case p.world.isStalled(w.owner.GetName()):
		return nil, "ImagePullBackOff", fmt.Errorf("back-off pulling image %q", spec.Containers[0].Image)
	}
	volumes, err := p.mountVolumes(namespace, spec.Volumes, node)
	if err != nil {
		return nil, "ContainerCreating", err
	}
	for _, container := range spec.Containers {
		process, err := p.newProcess(namespace, container, volumes, kubelet)
		if err != nil {
			return nil, "CreateContainerConfigError", err
		}
		processes = append(processes, process)
	}
	return processes, "", nil
}

func podObject(w *workload, name string, state podState) *corev1.Pod {
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       w.owner.GetNamespace(),
			Name:            name,
			Labels:          w.template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w.owner, kindOf(w.owner).gvk())},
		},
		Spec:   w.template.Spec,
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	object.Spec.NodeName = state.node
	if state.node == "" {
		object.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: state.message},
		}
		return object
	}
	ready := corev1.ConditionFalse
	container := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: state.reason, Message: state.message}}
	if state.reason == "" {
		object.Status.Phase, ready = corev1.PodRunning, corev1.ConditionTrue
		container = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	}
	object.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	for _, spec := range object.Spec.Containers {
		object.Status.ContainerStatuses = append(object.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, Ready: state.reason == "", State: container})
	}
	return object
}
