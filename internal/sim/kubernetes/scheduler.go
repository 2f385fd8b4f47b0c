package kubernetes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// A seat is a node with the pods that it has been given.
type seat struct {
	node *corev1.Node
	pods []*corev1.Pod
	// used is in thousandths, and filled in when first needed.
	used map[corev1.ResourceName]int64
}

// An applicant is a pod that has no node yet.
type applicant struct {
	*corev1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	requests corev1.ResourceList
	// shunned has the topology domains, as labels, that its anti-affinity closes.
	shunned map[[2]string]bool
}

// schedule gives each pod to the fitting node that has the fewest of its kind,
// and then the fewest in all. Preferences and preemption are not modelled.
func (p *pass) schedule() {
	pods := list[*corev1.Pod](p.store)
	pending := filtered(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
	if len(pending) == 0 {
		return
	}
	var seats []*seat
	byNode := map[string][]*corev1.Pod{}
	for _, pod := range filtered(pods, func(pod *corev1.Pod) bool { return !hasEnded(pod) }) {
		byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], pod)
	}
	for _, node := range p.nodesLocked() {
		seats = append(seats, &seat{node: node, pods: byNode[node.Name]})
	}
	slices.SortStableFunc(pending, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range pending {
		p.place(applicant{pod, nodeaffinity.GetRequiredNodeAffinity(pod), requestsOf(pod), shunnedBy(pod, seats)}, seats)
	}
}

func (p *pass) place(pod applicant, seats []*seat) {
	objections := map[string]int{}
	fitting := filtered(seats, func(s *seat) bool {
		objection := p.objection(pod, s)
		objections[objection]++
		return objection == ""
	})
	if len(fitting) == 0 {
		p.markUnschedulable(pod.Pod, len(seats), objections)
		return
	}
	isSibling := func(other *corev1.Pod) bool { return other.GenerateName == pod.GenerateName }
	best := slices.MinFunc(fitting, func(a, b *seat) int {
		return cmp.Or(cmp.Compare(count(a.pods, isSibling), count(b.pods, isSibling)), cmp.Compare(len(a.pods), len(b.pods)))
	})
	best.pods, best.used = append(best.pods, pod.Pod), nil
	update(p.store, pod.Pod, func(pod *corev1.Pod) {
		pod.Spec.NodeName = best.node.Name
		p.setPodCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
	})
}

// objection says, as the scheduler's plugins do, why a pod may not go to a node. It is empty if it may.
func (p *pass) objection(pod applicant, s *seat) string {
	if s.node.Spec.Unschedulable && !tolerates(pod.Spec.Tolerations, cordonTaint) {
		return "node(s) were unschedulable"
	}
	if repels(s.node, pod.Spec.Tolerations, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute) {
		return "node(s) had untolerated taint(s)"
	}
	if matches, _ := pod.affinity.Match(s.node); !matches {
		return "node(s) didn't match Pod's node affinity/selector"
	}
	for _, port := range hostPorts(pod.Pod) {
		if slices.ContainsFunc(s.pods, func(other *corev1.Pod) bool { return slices.Contains(hostPorts(other), port) }) {
			return "node(s) didn't have free ports for the requested pod ports"
		}
	}
	if shortage := s.shortage(pod.requests); shortage != "" {
		return shortage
	}
	if !p.reachesVolumes(pod.Pod, s.node) {
		return "node(s) didn't match PersistentVolume's node affinity"
	}
	for domain := range pod.shunned {
		if value, labelled := s.node.Labels[domain[0]]; labelled && value == domain[1] {
			return "node(s) didn't match pod anti-affinity rules"
		}
	}
	return ""
}

func (s *seat) shortage(requests corev1.ResourceList) string {
	allocatable := s.node.Status.Allocatable
	if int64(len(s.pods)) >= allocatable.Pods().Value() {
		return "Too many pods"
	}
	if s.used == nil {
		s.used = map[corev1.ResourceName]int64{}
		for _, pod := range s.pods {
			for name, amount := range requestsOf(pod) {
				s.used[name] += amount.MilliValue()
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if wanted, there := requests[name], allocatable[name]; !wanted.IsZero() && s.used[name]+wanted.MilliValue() > there.MilliValue() {
			return "Insufficient " + string(name)
		}
	}
	return ""
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

func hostPorts(pod *corev1.Pod) (ports []string) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				ports = append(ports, fmt.Sprint(cmp.Or(port.Protocol, corev1.ProtocolTCP), port.HostPort))
			}
		}
	}
	return ports
}

// shunnedBy follows a pod's own required anti-affinity, within its namespace.
func shunnedBy(pod *corev1.Pod, seats []*seat) map[[2]string]bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	shunned := map[[2]string]bool{}
	for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		isRival := selects(pod.Namespace, term.LabelSelector)
		for _, s := range seats {
			if value, labelled := s.node.Labels[term.TopologyKey]; labelled && slices.ContainsFunc(s.pods, isRival) {
				shunned[[2]string{term.TopologyKey, value}] = true
			}
		}
	}
	return shunned
}

func (p *pass) markUnschedulable(pod *corev1.Pod, nodes int, objections map[string]int) {
	var reasons []string
	for _, objection := range slices.Sorted(maps.Keys(objections)) {
		reasons = append(reasons, fmt.Sprint(objections[objection], " ", objection))
	}
	message := fmt.Sprintf("0/%d nodes are available: %s.", nodes, strings.Join(reasons, ", "))
	if podCondition(pod, corev1.PodScheduled).Message != message {
		update(p.store, pod, func(pod *corev1.Pod) {
			p.setPodCondition(pod, corev1.PodCondition{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message,
			})
		})
	}
}
