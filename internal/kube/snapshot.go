package kube

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

const unfinished = "status.phase!=Succeeded,status.phase!=Failed"

// Snapshot is what runs where. It has no finished pods.
type Snapshot struct {
	Nodes   []corev1.Node
	Pods    []corev1.Pod
	Budgets []policyv1.PodDisruptionBudget
	Volumes []corev1.PersistentVolume
}

// Snapshot reads the whole cluster.
func (c *Client) Snapshot(ctx context.Context) (Snapshot, error) {
	return c.snapshot(ctx, "", unfinished)
}

func (c *Client) snapshot(ctx context.Context, nodeSelector, podSelector string) (Snapshot, error) {
	var s Snapshot
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { s.Nodes, err = list[corev1.Node](ctx, c, nodes, nodeSelector); return })
	group.Go(func() (err error) { s.Pods, err = list[corev1.Pod](ctx, c, pods, podSelector); return })
	group.Go(func() (err error) { s.Budgets, err = list[policyv1.PodDisruptionBudget](ctx, c, budgets, ""); return })
	group.Go(func() (err error) { s.Volumes, err = list[corev1.PersistentVolume](ctx, c, volumes, ""); return })
	if err := group.Wait(); err != nil {
		return Snapshot{}, err
	}
	return s, nil
}

// VolumesOf names the PersistentVolumes of a CSI driver.
func (s Snapshot) VolumesOf(driver string) []string {
	var names []string
	for i := range s.Volumes {
		if csi := s.Volumes[i].Spec.CSI; csi != nil && csi.Driver == driver {
			names = append(names, s.Volumes[i].Name)
		}
	}
	return names
}

// ClaimsBy groups the claims of bound volumes, as namespace/claim, by the value that they demand of a node's label.
func (s Snapshot) ClaimsBy(label string) map[string][]string {
	claims := map[string][]string{}
	for i := range s.Volumes {
		affinity, claim := s.Volumes[i].Spec.NodeAffinity, s.Volumes[i].Spec.ClaimRef
		if affinity == nil || affinity.Required == nil || claim == nil || s.Volumes[i].Status.Phase != corev1.VolumeBound {
			continue
		}
		for _, term := range affinity.Required.NodeSelectorTerms {
			for _, demand := range term.MatchExpressions {
				if demand.Key == label && demand.Operator == corev1.NodeSelectorOpIn && len(demand.Values) == 1 {
					claims[demand.Values[0]] = append(claims[demand.Values[0]], claim.Namespace+"/"+claim.Name)
				}
			}
		}
	}
	return claims
}

// LocalVolumes names, as namespace/claim, the bound volumes whose data is on a node's own disk.
func (s Snapshot) LocalVolumes(node string) []string {
	var names []string
	for _, claim := range s.localClaims(node) {
		names = append(names, claim.Namespace+"/"+claim.Name)
	}
	slices.Sort(names)
	return names
}

func (s Snapshot) localClaims(name string) []*corev1.ObjectReference {
	node := s.node(name)
	if node == nil {
		node = &corev1.Node{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}
	}
	var local []*corev1.ObjectReference
	for i := range s.Volumes {
		volume := &s.Volumes[i]
		onDisk := volume.Spec.Local != nil || volume.Spec.HostPath != nil
		if onDisk && volume.Status.Phase == corev1.VolumeBound && volume.Spec.ClaimRef != nil && s.holds(node, volume) {
			local = append(local, volume.Spec.ClaimRef)
		}
	}
	return local
}

func (s Snapshot) holds(node *corev1.Node, volume *corev1.PersistentVolume) bool {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		matches, err := scheduling.MatchNodeSelectorTerms(node, affinity.Required)
		return matches || err != nil
	}
	// A host path that is tied to no node has its data wherever it is mounted.
	for i := range s.Pods {
		pod, claim := &s.Pods[i], volume.Spec.ClaimRef
		if pod.Spec.NodeName == node.Name && pod.Namespace == claim.Namespace && slices.Contains(Claims(pod), claim.Name) {
			return true
		}
	}
	return false
}

// node returns nil if there is none of that name.
func (s Snapshot) node(name string) *corev1.Node {
	for i := range s.Nodes {
		if s.Nodes[i].Name == name {
			return &s.Nodes[i]
		}
	}
	return nil
}

// BudgetFinder returns a function that finds the disruption budgets that cover a pod.
func (s Snapshot) BudgetFinder() func(*corev1.Pod) []*policyv1.PodDisruptionBudget {
	type cover struct {
		budget   *policyv1.PodDisruptionBudget
		selector labels.Selector
	}
	byNamespace := map[string][]cover{}
	for i := range s.Budgets {
		budget := &s.Budgets[i]
		// The eviction API, too, passes over a budget whose selector it cannot read.
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil {
			byNamespace[budget.Namespace] = append(byNamespace[budget.Namespace], cover{budget, selector})
		}
	}
	return func(pod *corev1.Pod) (found []*policyv1.PodDisruptionBudget) {
		for _, c := range byNamespace[pod.Namespace] {
			if c.selector.Matches(labels.Set(pod.Labels)) {
				found = append(found, c.budget)
			}
		}
		return found
	}
}

// Claims names the PersistentVolumeClaims that a pod mounts.
func Claims(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, pod.Name+"-"+volume.Name)
		}
	}
	return names
}

// IsDaemon reports whether a pod belongs to its node and so never moves: a DaemonSet's pod or a mirror pod.
func IsDaemon(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return mirror || owner != nil && owner.Kind == "DaemonSet"
}
