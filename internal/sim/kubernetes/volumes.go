package kubernetes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// bindClaims gives claims the volumes that users have made. It does not wait for a consumer.
func (p *pass) bindClaims() {
	for _, claim := range list[*corev1.PersistentVolumeClaim](p.store) {
		if claim.Status.Phase != corev1.ClaimPending {
			continue
		}
		volumes := list[*corev1.PersistentVolume](p.store)
		if i := slices.IndexFunc(volumes, func(offer *corev1.PersistentVolume) bool { return satisfies(offer, claim) }); i >= 0 {
			bind(p.store, claim, clone(volumes[i]))
		}
	}
}

func satisfies(offer *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	reserved := offer.Spec.ClaimRef
	return offer.Status.Phase == corev1.VolumeAvailable &&
		(reserved == nil || reserved.Namespace == claim.Namespace && reserved.Name == claim.Name) &&
		(claim.Spec.VolumeName == "" || claim.Spec.VolumeName == offer.Name) &&
		offer.Spec.StorageClassName == ptr.Deref(claim.Spec.StorageClassName, "") &&
		offer.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0 &&
		volume.CheckAccessModes(claim, offer)
}

// bind stores a volume as the claim's.
func bind(s *store, claim *corev1.PersistentVolumeClaim, bound *corev1.PersistentVolume) {
	bound.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	bound.Status.Phase = corev1.VolumeBound
	s.put(bound)
	update(s, claim, func(claim *corev1.PersistentVolumeClaim) {
		claim.Spec.VolumeName = bound.Name
		claim.Status.Phase, claim.Status.Capacity = corev1.ClaimBound, bound.Spec.Capacity
	})
}

// reachesVolumes reports whether a node meets the affinity of each volume that a pod's claims are bound to.
func (p *pass) reachesVolumes(pod *corev1.Pod, node *corev1.Node) bool {
	for _, source := range pod.Spec.Volumes {
		if source.PersistentVolumeClaim == nil {
			continue
		}
		claim, exists := get[*corev1.PersistentVolumeClaim](p.store, pod.Namespace, source.PersistentVolumeClaim.ClaimName)
		if !exists {
			return false
		}
		if bound, ok := get[*corev1.PersistentVolume](p.store, "", claim.Spec.VolumeName); ok && volume.CheckNodeAffinity(bound, node.Labels) != nil {
			return false
		}
	}
	return true
}
