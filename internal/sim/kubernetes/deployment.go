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
	"k8s.io/utils/ptr"
)

// A revision is one of a Deployment's ReplicaSets, with its pods.
type revision struct {
	*appsv1.ReplicaSet
	pods []*corev1.Pod
}

func (r revision) size() int32 { return *r.Spec.Replicas }

func (r revision) available() int32 { return min(r.size(), count(r.pods, isAvailable)) }

func (p *pass) runDeployments() {
	sets, pods := byOwner[*appsv1.ReplicaSet](p.store), byOwner[*corev1.Pod](p.store)
	for _, deployment := range list[*appsv1.Deployment](p.store) {
		r := p.rolloutOf(deployment)
		var latest revision
		var older []revision
		for _, set := range sets[deployment.UID] {
			if set.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == r.hash {
				latest = revision{set, pods[set.UID]}
			} else {
				older = append(older, revision{set, pods[set.UID]})
			}
		}
		if latest.ReplicaSet == nil {
			p.store.put(newReplicaSet(deployment, r.hash))
			continue
		}
		if deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
			p.recreate(deployment, latest, older)
		} else {
			p.roll(deployment, latest, older)
		}
		p.reportDeployment(deployment, r, latest, older)
	}
}

func newReplicaSet(deployment *appsv1.Deployment, hash string) *appsv1.ReplicaSet {
	own := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	spec := deployment.Spec.DeepCopy()
	spec.Template.Labels, spec.Selector.MatchLabels = labels.Merge(spec.Template.Labels, own), labels.Merge(spec.Selector.MatchLabels, own)
	return &appsv1.ReplicaSet{
		Namespace: deployment.Namespace, Name: deployment.Name + "-" + hash, Generation: 1,
		Labels: spec.Template.Labels, OwnerReferences: controlledBy(deployment),
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: spec.Selector, Template: spec.Template},
	}
}

func (p *pass) resize(r revision, size int32) {
	if size != r.size() {
		update(p.store, r.ReplicaSet, func(set *appsv1.ReplicaSet) { set.Spec.Replicas, set.Generation = &size, set.Generation+1 })
	}
}

func (p *pass) recreate(deployment *appsv1.Deployment, latest revision, older []revision) {
	for _, old := range older {
		p.resize(old, 0)
	}
	if !slices.ContainsFunc(older, func(old revision) bool { return len(old.pods) > 0 }) {
		p.resize(latest, *deployment.Spec.Replicas)
	}
}

// roll takes one step of a rolling update: the latest set grows within the
// surge, and the older ones shrink as far as leaves enough pods available.
func (p *pass) roll(deployment *appsv1.Deployment, latest revision, older []revision) {
	desired := *deployment.Spec.Replicas
	surge, unavailable := fenceposts(deployment)
	total, available := latest.size(), latest.available()
	for _, old := range older {
		total, available = total+old.size(), available+old.available()
	}
	p.resize(latest, min(desired, latest.size()+max(0, desired+surge-total)))

	needed := desired - unavailable
	room, spare := total-needed-(latest.size()-latest.available()), available-needed
	for _, old := range older {
		broken := max(0, min(room, old.size()-old.available()))
		working := max(0, min(room-broken, spare, old.available()))
		room, spare = room-broken-working, spare-working
		p.resize(old, old.size()-broken-working)
	}
}

func fenceposts(deployment *appsv1.Deployment) (surge, unavailable int32) {
	if deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return 0, 0
	}
	limits, quarter := cmp.Or(deployment.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{}), intstr.FromString("25%")
	surge = share(ptr.Deref(limits.MaxSurge, quarter), *deployment.Spec.Replicas, roundUp)
	unavailable = share(ptr.Deref(limits.MaxUnavailable, quarter), *deployment.Spec.Replicas, roundDown)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return surge, unavailable
}

func (p *pass) reportDeployment(deployment *appsv1.Deployment, r *rollout, latest revision, older []revision) {
	pods := slices.Clone(latest.pods)
	for _, old := range older {
		pods = append(pods, old.pods...)
	}
	desired, active, ready := *deployment.Spec.Replicas, count(pods, isActive), count(pods, isAvailable)
	if latest.available() > r.ready {
		r.ready, r.progressedAt = latest.available(), p.now
	}
	r.complete = r.complete || latest.available() == desired && active == desired
	status := appsv1.DeploymentStatus{
		ObservedGeneration:  deployment.Generation,
		Replicas:            active,
		UpdatedReplicas:     count(latest.pods, isActive),
		ReadyReplicas:       ready,
		AvailableReplicas:   ready,
		UnavailableReplicas: max(0, desired-ready),
		Conditions:          []appsv1.DeploymentCondition{availability(deployment, ready), p.progress(deployment, r)},
	}
	for i := range status.Conditions {
		p.stamp(&status.Conditions[i], deployment.Status.Conditions)
	}
	if !equality.Semantic.DeepEqual(status, deployment.Status) {
		update(p.store, deployment, func(deployment *appsv1.Deployment) { deployment.Status = status })
	}
}

func availability(deployment *appsv1.Deployment, ready int32) appsv1.DeploymentCondition {
	if _, unavailable := fenceposts(deployment); ready >= *deployment.Spec.Replicas-unavailable {
		return appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"}
	}
	return appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: "MinimumReplicasUnavailable"}
}

func (p *pass) progress(deployment *appsv1.Deployment, r *rollout) appsv1.DeploymentCondition {
	condition := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated"}
	if r.complete {
		condition.Reason = "NewReplicaSetAvailable"
	} else if p.hasPassed(p.world.scaled(seconds(int64(*deployment.Spec.ProgressDeadlineSeconds))), r.progressedAt) {
		condition.Status, condition.Reason = corev1.ConditionFalse, "ProgressDeadlineExceeded"
	}
	return condition
}

// stamp dates a condition now, unless it was so before.
func (p *pass) stamp(condition *appsv1.DeploymentCondition, before []appsv1.DeploymentCondition) {
	condition.LastUpdateTime, condition.LastTransitionTime = metav1.NewTime(p.now), metav1.NewTime(p.now)
	for _, old := range before {
		if old.Reason == condition.Reason {
			*condition = old
		}
	}
}
