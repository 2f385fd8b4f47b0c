package kubernetes

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const crashLoop = "CrashLoopBackOff"

// publish writes a pod's state into its status. A pod that has run stays Running, ready or not.
func (p *pass) publish(pod *corev1.Pod, box *sandbox, state podState) {
	if box.published == state {
		return
	}
	box.published = state
	ready, container := corev1.ConditionFalse, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(box.startedAt)}}
	if state.ready {
		ready = corev1.ConditionTrue
	} else if state.reason != "" {
		container = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: state.reason, Message: state.message}}
	}
	update(p.store, pod, func(pod *corev1.Pod) {
		if state.ready || state.reason == crashLoop {
			pod.Status.Phase = corev1.PodRunning
		}
		p.setPodCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: ready})
		pod.Status.ContainerStatuses = nil
		for _, spec := range pod.Spec.Containers {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
				corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, Ready: state.ready, State: container})
		}
	})
}

func (p *pass) setPodCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.NewTime(p.now)
	if old := podCondition(pod, condition.Type); old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	others := slices.DeleteFunc(pod.Status.Conditions, func(other corev1.PodCondition) bool { return other.Type == condition.Type })
	pod.Status.Conditions = append(others, condition)
}

func podCondition(pod *corev1.Pod, which corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == which {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func isPodReady(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// isActive reports whether a pod counts as one of its controller's replicas.
func isActive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !hasEnded(pod) }

func isAvailable(pod *corev1.Pod) bool { return isActive(pod) && isPodReady(pod) }

// workloadName returns the name of a pod's Deployment or DaemonSet, and "" for a bare pod.
func workloadName(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return ""
	}
	return strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
}
