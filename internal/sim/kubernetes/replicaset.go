package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A rollout is what a controller remembers of a Deployment's or DaemonSet's latest template.
type rollout struct {
	generation int64
	hash       string
	// ready is the most pods of it that were ready at once, and progressedAt is when.
	ready        int32
	progressedAt time.Time
	complete     bool
}

func (p *pass) rolloutOf(owner Object) *rollout {
	r := p.rollouts[owner.GetUID()]
	if r != nil && r.generation == owner.GetGeneration() {
		return r
	}
	_, template := podSource(owner)
	text, _ := json.Marshal(template) // It was read from JSON.
	if hash := fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)); r == nil || r.hash != hash {
		r = &rollout{hash: hash, progressedAt: p.now}
		p.rollouts[owner.GetUID()] = r
	}
	r.generation = owner.GetGeneration()
	return r
}

func controlledBy(owner Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kindOf(owner).gvk())}
}

// createPod makes a pod from a template, unless admission refuses it for want of its service account.
func (p *pass) createPod(owner Object, template *corev1.PodTemplateSpec) {
	account := cmp.Or(template.Spec.ServiceAccountName, "default")
	if _, exists := get[*corev1.ServiceAccount](p.store, owner.GetNamespace(), account); !exists && account != "default" {
		return
	}
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.GenerateName, pod.OwnerReferences = owner.GetNamespace(), owner.GetName()+"-", controlledBy(owner)
	pod.Name = pod.GenerateName + randomSuffix()
	defaultPod(pod)
	p.store.put(pod)
}

func (p *pass) runReplicaSets() {
	owned := byOwner[*corev1.Pod](p.store)
	for _, set := range list[*appsv1.ReplicaSet](p.store) {
		pods, wanted := filtered(owned[set.UID], isActive), int(*set.Spec.Replicas)
		for range wanted - len(pods) {
			p.createPod(set, &set.Spec.Template)
		}
		if len(pods) > wanted {
			slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(worth(b), worth(a)) })
			for _, surplus := range pods[wanted:] {
				p.deleteLocked(surplus, nil)
			}
		}
		ready := count(pods, isPodReady)
		status := appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation, Replicas: int32(len(pods)), ReadyReplicas: ready, AvailableReplicas: ready}
		if !equality.Semantic.DeepEqual(status, set.Status) {
			update(p.store, set, func(set *appsv1.ReplicaSet) { set.Status = status })
		}
	}
}

// worth ranks the pods of a set that shrinks: those that have come least far go first.
func worth(pod *corev1.Pod) int {
	switch {
	case pod.Spec.NodeName == "":
		return 0
	case !isPodReady(pod):
		return 1
	}
	return 2
}
