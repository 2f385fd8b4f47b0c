package kubernetes

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A workload is the running state of a Deployment or DaemonSet. A new template
// replaces all its pods at once.
type workload struct {
	owner    Object
	template *corev1.PodTemplateSpec
	pods     []*pod
	// progressedAt is when the template last changed or a pod became ready.
	progressedAt time.Time
	complete     bool
}

func (p *pass) runWorkloads() {
	nodes := p.nodesLocked()
	for _, set := range list[*appsv1.DaemonSet](p.store) {
		w := p.workloadOf(set)
		desired := p.placeDaemons(w, nodes)
		p.runPods(w)
		p.reportDaemonSet(set, w, desired)
	}
	for _, deployment := range list[*appsv1.Deployment](p.store) {
		w := p.workloadOf(deployment)
		p.placeReplicas(w, int(*deployment.Spec.Replicas), nodes)
		p.runPods(w)
		p.reportDeployment(deployment, w)
	}
	for uid, w := range p.workloads {
		if current := p.store.objects[kindOf(w.owner)][keyOf(w.owner)]; current == nil || current.GetUID() != uid {
			p.removePods(w, func(*pod) bool { return true })
			delete(p.workloads, uid)
		}
	}
}

func (p *pass) workloadOf(owner Object) *workload {
	w := cmp.Or(p.workloads[owner.GetUID()], &workload{})
	p.workloads[owner.GetUID()] = w
	if w.owner != nil && w.owner.GetGeneration() == owner.GetGeneration() {
		return w
	}
	if _, template := podSource(owner); !equality.Semantic.DeepEqual(w.template, template) {
		p.removePods(w, func(*pod) bool { return true })
		w.template, w.progressedAt, w.complete = template, p.now, false
	}
	w.owner = owner
	return w
}

func (p *pass) removePods(w *workload, matches func(*pod) bool) {
	w.pods = slices.DeleteFunc(w.pods, func(candidate *pod) bool {
		if !matches(candidate) {
			return false
		}
		p.store.remove(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.owner.GetNamespace(), Name: candidate.name}})
		return true
	})
}

// mayCreatePods reports whether the workload's service account exists. Without
// it, admission refuses the pods.
func (p *pass) mayCreatePods(w *workload) bool {
	name := cmp.Or(w.template.Spec.ServiceAccountName, "default")
	_, exists := get[*corev1.ServiceAccount](p.store, w.owner.GetNamespace(), name)
	return exists || name == "default"
}

// placeDaemons keeps a pod on every node that fits, and returns how many do.
func (p *pass) placeDaemons(w *workload, nodes []*corev1.Node) (desired int) {
	placement := daemonPlacement(&w.template.Spec)
	p.removePods(w, func(daemon *pod) bool { return p.mustLeave(placement, daemon.node) })
	occupied := w.podsByNode()
	for _, node := range nodes {
		if occupied[node.Name] == 0 && !placement.fits(node) {
			continue
		}
		desired++
		if occupied[node.Name] == 0 && p.mayCreatePods(w) {
			w.pods = append(w.pods, newPod(w, node.Name))
		}
	}
	return desired
}

// placeReplicas keeps the number of pods, and gives each to the fitting node
// that has the fewest of them.
func (p *pass) placeReplicas(w *workload, replicas int, nodes []*corev1.Node) {
	placement := replicaPlacement(&w.template.Spec)
	surplus := slices.Clone(w.pods[min(replicas, len(w.pods)):])
	p.removePods(w, func(replica *pod) bool {
		return slices.Contains(surplus, replica) || replica.node != "" && p.mustLeave(placement, replica.node)
	})
	for len(w.pods) < replicas && p.mayCreatePods(w) {
		w.pods = append(w.pods, newPod(w, ""))
	}
	for _, replica := range w.pods {
		if replica.node != "" {
			continue
		}
		load := w.podsByNode()
		for _, node := range nodes {
			if placement.fits(node) && (replica.node == "" || load[node.Name] < load[replica.node]) {
				replica.node = node.Name
			}
		}
	}
}

func (w *workload) podsByNode() map[string]int {
	counts := map[string]int{}
	for _, pod := range w.pods {
		counts[pod.node]++
	}
	return counts
}

func (w *workload) counts() (pods, ready int32) {
	for _, pod := range w.pods {
		if pod.isReady() {
			ready++
		}
	}
	return int32(len(w.pods)), ready
}

func (p *pass) reportDaemonSet(set *appsv1.DaemonSet, w *workload, desired int) {
	pods, ready := w.counts()
	status := appsv1.DaemonSetStatus{
		ObservedGeneration:     set.Generation,
		DesiredNumberScheduled: int32(desired),
		CurrentNumberScheduled: pods,
		UpdatedNumberScheduled: pods,
		NumberReady:            ready,
		NumberAvailable:        ready,
		NumberUnavailable:      int32(desired) - ready,
	}
	if !equality.Semantic.DeepEqual(status, set.Status) {
		update(p.store, set, func(set *appsv1.DaemonSet) { set.Status = status })
	}
}

func (p *pass) reportDeployment(deployment *appsv1.Deployment, w *workload) {
	pods, ready := w.counts()
	desired := *deployment.Spec.Replicas
	w.complete = w.complete || ready == desired
	status := appsv1.DeploymentStatus{
		ObservedGeneration:  deployment.Generation,
		Replicas:            pods,
		UpdatedReplicas:     pods,
		ReadyReplicas:       ready,
		AvailableReplicas:   ready,
		UnavailableReplicas: desired - ready,
		Conditions:          []appsv1.DeploymentCondition{availability(ready, desired), p.progress(deployment, w)},
	}
	for i := range status.Conditions {
		p.stamp(&status.Conditions[i], deployment.Status.Conditions)
	}
	if !equality.Semantic.DeepEqual(status, deployment.Status) {
		update(p.store, deployment, func(deployment *appsv1.Deployment) { deployment.Status = status })
	}
}

// availability allows for the default maxUnavailable of a quarter.
func availability(ready, desired int32) appsv1.DeploymentCondition {
	if ready >= desired-desired/4 {
		return appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"}
	}
	return appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: "MinimumReplicasUnavailable"}
}

func (p *pass) progress(deployment *appsv1.Deployment, w *workload) appsv1.DeploymentCondition {
	condition := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated"}
	deadline := time.Duration(*deployment.Spec.ProgressDeadlineSeconds) * time.Second
	if w.complete {
		condition.Reason = "NewReplicaSetAvailable"
	} else if p.hasPassed(p.world.scaled(deadline), w.progressedAt) {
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
