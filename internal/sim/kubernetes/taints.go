package kubernetes

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

var (
	taintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	// conditionTaints are the keys that the node controller keeps in step with a node's state.
	conditionTaints = []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable}
	cordonTaint     = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
)

func tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return scheduling.TolerationsTolerateTaint(klog.Background(), tolerations, &taint, false)
}

// repels reports whether a node has a taint with one of the effects that is not tolerated.
func repels(node *corev1.Node, tolerations []corev1.Toleration, effects ...corev1.TaintEffect) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(effects, taint.Effect) && !tolerates(tolerations, taint)
	})
}

func hasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
}

// taintByCondition makes a node's taints say whether it is ready, reachable and cordoned.
func (p *pass) taintByCondition(node *corev1.Node) {
	var wanted []corev1.Taint
	if status := readyCondition(node).Status; status != corev1.ConditionTrue {
		key := corev1.TaintNodeNotReady
		if status == corev1.ConditionUnknown {
			key = corev1.TaintNodeUnreachable
		}
		wanted = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}, {Key: key, Effect: corev1.TaintEffectNoExecute}}
	}
	if node.Spec.Unschedulable {
		wanted = append(wanted, cordonTaint)
	}
	stale := func(taint corev1.Taint) bool {
		return slices.Contains(conditionTaints, taint.Key) && !hasTaint(wanted, taint)
	}
	missing := filtered(wanted, func(taint corev1.Taint) bool { return !hasTaint(node.Spec.Taints, taint) })
	if len(missing) == 0 && !slices.ContainsFunc(node.Spec.Taints, stale) {
		return
	}
	for i := range missing {
		missing[i].TimeAdded = new(metav1.NewTime(p.now).Rfc3339Copy())
	}
	update(p.store, node, func(node *corev1.Node) {
		node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, stale), missing...)
	})
}

// hasOutstayed reports whether a NoExecute taint has been on a pod's node for longer than the pod bears it.
func (p *pass) hasOutstayed(pod *corev1.Pod, node *corev1.Node, box *sandbox) bool {
	var limits []int64
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
		if i < 0 {
			return true
		}
		if limit := pod.Spec.Tolerations[i].TolerationSeconds; limit != nil {
			limits = append(limits, *limit)
		}
	}
	if len(limits) == 0 {
		box.taintedAt = time.Time{}
		return false
	}
	return p.hasPassed(p.world.scaled(seconds(slices.Min(limits))), p.firstSeen(&box.taintedAt))
}
