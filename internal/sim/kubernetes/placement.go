package kubernetes

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// evictionDelay is how long a pod stays on a node that is not Ready.
const evictionDelay = 300 * time.Second

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// A placement is where a pod may run. Resources and pod affinity are not modelled.
type placement struct {
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
}

func replicaPlacement(spec *corev1.PodSpec) placement {
	return placement{nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec}), spec.Tolerations}
}

// daemonPlacement adds the tolerations that every DaemonSet's pods are given.
func daemonPlacement(spec *corev1.PodSpec) placement {
	p := replicaPlacement(spec)
	p.tolerations = slices.Concat(p.tolerations, []corev1.Toleration{
		{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
		{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
		{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	})
	return p
}

func (p placement) tolerates(taint corev1.Taint) bool {
	return scheduling.TolerationsTolerateTaint(klog.Background(), p.tolerations, &taint, false)
}

// fits reports whether a new pod may go to a node.
func (p placement) fits(node *corev1.Node) bool {
	repels := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !p.tolerates(taint)
	}
	if slices.ContainsFunc(node.Spec.Taints, repels) || node.Spec.Unschedulable && repels(cordonTaint) {
		return false
	}
	matches, err := p.affinity.Match(node)
	return matches && err == nil
}

// mustLeave reports whether a pod's node is gone or evicts it.
func (p *pass) mustLeave(placement placement, nodeName string) bool {
	node, exists := get[*corev1.Node](p.store, "", nodeName)
	return !exists || slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		if taint.Effect != corev1.TaintEffectNoExecute || placement.tolerates(taint) {
			return false
		}
		return taint.TimeAdded == nil || p.hasPassed(p.world.scaled(evictionDelay), taint.TimeAdded.Time)
	})
}
