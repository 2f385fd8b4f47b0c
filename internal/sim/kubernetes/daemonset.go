package kubernetes

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"
)

// daemonTolerations are given to the pods of every DaemonSet.
var daemonTolerations = []corev1.Toleration{
	{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

func (p *pass) runDaemonSets() {
	owned, nodes := byOwner[*corev1.Pod](p.store), p.nodesLocked()
	for _, set := range list[*appsv1.DaemonSet](p.store) {
		hash := p.rolloutOf(set).hash
		isLatest := func(pod *corev1.Pod) bool { return pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] == hash }
		pods, desired := p.placeDaemons(set, hash, owned[set.UID], nodes)
		ready := count(pods, isAvailable)
		if set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
			outdated := filtered(pods, func(pod *corev1.Pod) bool { return isActive(pod) && !isLatest(pod) })
			p.retireDaemons(outdated, maxUnavailable(set, desired)-(desired-ready))
		}
		status := appsv1.DaemonSetStatus{
			ObservedGeneration:     set.Generation,
			DesiredNumberScheduled: desired,
			CurrentNumberScheduled: int32(len(pods)),
			UpdatedNumberScheduled: count(pods, isLatest),
			NumberReady:            ready,
			NumberAvailable:        ready,
			NumberUnavailable:      desired - ready,
		}
		if !equality.Semantic.DeepEqual(status, set.Status) {
			update(p.store, set, func(set *appsv1.DaemonSet) { set.Status = status })
		}
	}
}

// placeDaemons keeps a pod on every node that should have one. It returns the
// number of those nodes, and the pods that they had.
func (p *pass) placeDaemons(set *appsv1.DaemonSet, hash string, owned []*corev1.Pod, nodes []*corev1.Node) (pods []*corev1.Pod, desired int32) {
	spec := set.Spec.Template.Spec
	affinity, tolerations := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: spec}), slices.Concat(spec.Tolerations, daemonTolerations)
	unwanted := map[string]*corev1.Pod{}
	for _, pod := range owned {
		unwanted[daemonNode(pod)] = pod
	}
	for _, node := range nodes {
		if matches, _ := affinity.Match(node); !matches || repels(node, tolerations, corev1.TaintEffectNoExecute) {
			continue
		}
		pod := unwanted[node.Name]
		delete(unwanted, node.Name)
		if repels(node, tolerations, corev1.TaintEffectNoSchedule) {
			continue
		}
		if desired++; pod == nil {
			p.createPod(set, daemonTemplate(set, hash, tolerations, node.Name))
		} else {
			pods = append(pods, pod)
		}
	}
	for _, pod := range unwanted {
		p.deleteLocked(pod, nil)
	}
	return pods, desired
}

// daemonTemplate ties a pod to its node by affinity, and leaves the rest to the scheduler.
func daemonTemplate(set *appsv1.DaemonSet, hash string, tolerations []corev1.Toleration, node string) *corev1.PodTemplateSpec {
	template := set.Spec.Template
	template.Labels = labels.Merge(template.Labels, labels.Set{appsv1.DefaultDaemonSetUniqueLabelKey: hash})
	template.Spec.Tolerations = tolerations
	named := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{named}}},
	}}}
	return &template
}

func daemonNode(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName
	}
	return pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
}

func maxUnavailable(set *appsv1.DaemonSet, desired int32) int32 {
	limits := cmp.Or(set.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	return max(1, share(ptr.Deref(limits.MaxUnavailable, intstr.FromInt32(1)), desired, roundUp))
}

// retireDaemons deletes all outdated pods that are broken, and as many working ones as there is room for.
func (p *pass) retireDaemons(outdated []*corev1.Pod, room int32) {
	for _, pod := range outdated {
		if isPodReady(pod) {
			if room <= 0 {
				continue
			}
			room--
		}
		p.deleteLocked(pod, nil)
	}
}
