package autoscale

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/slipway/slipway/internal/kube"
)

// Hetzner attaches at most 16 volumes to a server, which the scheduler counts like a resource.
const (
	volumeDriver                       = "csi.hetzner.cloud"
	attachments    corev1.ResourceName = volumeDriver + "/attachments"
	maxAttachments                     = 16
)

// amounts are thousandths of a CPU, and whole units of everything else.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	result := amounts{}
	for name, quantity := range list {
		amount := quantity.Value()
		if name == corev1.ResourceCPU {
			amount = quantity.MilliValue()
		}
		if amount > 0 {
			result[name] = amount
		}
	}
	return result
}

func compareSize(a, b amounts) int {
	return cmp.Or(cmp.Compare(a[corev1.ResourceMemory], b[corev1.ResourceMemory]), cmp.Compare(a[corev1.ResourceCPU], b[corev1.ResourceCPU]))
}

// pod is a Pod with its demands worked out once.
type pod struct {
	*corev1.Pod
	daemon   bool
	needs    amounts
	affinity nodeaffinity.RequiredNodeAffinity
	// volumes say where its bound volumes can be mounted.
	volumes []*nodeaffinity.LazyErrorNodeSelector
	// It is one of the groups in is, keeps away from those in avoids, and must be spread evenly with those in spreads.
	is, avoids, spreads []*group
}

type claim struct{ namespace, name string }

func newPods(s kube.Snapshot) []*pod {
	bound := map[claim]*corev1.PersistentVolume{}
	for i := range s.Volumes {
		if volume := &s.Volumes[i]; volume.Spec.ClaimRef != nil && volume.Status.Phase == corev1.VolumeBound {
			bound[claim{volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name}] = volume
		}
	}
	pods := make([]*pod, len(s.Pods))
	for i := range s.Pods {
		pods[i] = newPod(&s.Pods[i], bound)
	}
	formGroups(pods)
	return pods
}

func newPod(source *corev1.Pod, bound map[claim]*corev1.PersistentVolume) *pod {
	p := &pod{
		Pod:      source,
		daemon:   kube.IsDaemon(source),
		needs:    amountsOf(resource.PodRequests(source, resource.PodResourcesOptions{UseStatusResources: true})),
		affinity: nodeaffinity.GetRequiredNodeAffinity(source),
	}
	p.needs[corev1.ResourcePods] = 1
	for _, name := range kube.Claims(source) {
		volume := bound[claim{source.Namespace, name}]
		// A claim with no volume yet will most likely get one of Hetzner's.
		if volume == nil || volume.Spec.CSI != nil && volume.Spec.CSI.Driver == volumeDriver {
			p.needs[attachments]++
		}
		if volume != nil && volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil {
			p.volumes = append(p.volumes, nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required))
		}
	}
	return p
}

// accepts reports whether a node's labels and taints suit the pod.
func (p *pod) accepts(node *corev1.Node) bool {
	if matches, _ := p.affinity.Match(node); !matches {
		return false
	}
	for _, volume := range p.volumes {
		if matches, _ := volume.Match(node); !matches {
			return false
		}
	}
	return p.tolerates(node)
}

func (p *pod) tolerates(node *corev1.Node) bool {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !scheduling.TolerationsTolerateTaint(klog.Logger{}, p.Spec.Tolerations, taint, true) {
			return false
		}
	}
	return true
}

// waiting reports whether the pod is looking for a node.
func (p *pod) waiting() bool {
	return p.Spec.NodeName == "" && !p.daemon && p.DeletionTimestamp == nil && len(p.Spec.SchedulingGates) == 0
}

// unschedulable reports whether the scheduler has found it no node, not even by evicting others.
func (p *pod) unschedulable() bool {
	return p.waiting() && p.Status.NominatedNodeName == "" && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
	})
}

// companions are the terms that name pods which it must run near.
func (p *pod) companions() []corev1.PodAffinityTerm {
	if p.Spec.Affinity == nil || p.Spec.Affinity.PodAffinity == nil {
		return nil
	}
	return p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// canPioneer reports whether a new node could take the pod: it has no other pod to run beside, and no device to claim.
func (p *pod) canPioneer() bool {
	return len(p.Spec.ResourceClaims) == 0 &&
		!slices.ContainsFunc(p.companions(), func(term corev1.PodAffinityTerm) bool { return term.TopologyKey == corev1.LabelHostname })
}
