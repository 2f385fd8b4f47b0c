package kubernetes

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

func (c *Cluster) serveEviction(w http.ResponseWriter, r *http.Request, t target, body []byte) error {
	decoded, _, err := strictDecoder.Decode(body, nil, &policyv1.Eviction{})
	eviction, isEviction := decoded.(*policyv1.Eviction)
	switch {
	case err != nil:
		return apierrors.NewBadRequest(err.Error())
	case !isEviction:
		return apierrors.NewBadRequest("the body is not a policy/v1 Eviction")
	case eviction.Name != t.Name:
		return apierrors.NewBadRequest("name in URL does not match name in Eviction object")
	}
	options := cmp.Or(eviction.DeleteOptions, &metav1.DeleteOptions{})
	options.DryRun = append(options.DryRun, r.URL.Query()["dryRun"]...)
	if err := c.evict(t, options); err != nil {
		return err
	}
	writeJSON(w, http.StatusCreated, metav1.Status{TypeMeta: metaKind("Status"), Status: metav1.StatusSuccess, Code: http.StatusCreated})
	return nil
}

func (c *Cluster) evict(t target, options *metav1.DeleteOptions) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	pod, err := c.findToDeleteLocked(t, options)
	if err != nil {
		return err
	}
	if err := c.checkBudgetsLocked(pod.(*corev1.Pod)); err != nil || len(options.DryRun) > 0 {
		return err
	}
	c.deleteLocked(pod, options.GracePeriodSeconds)
	c.wake()
	return nil
}

// checkBudgetsLocked follows pkg/registry/core/pod/storage/eviction.go.
func (c *Cluster) checkBudgetsLocked(pod *corev1.Pod) error {
	budgets := slices.DeleteFunc(list[*policyv1.PodDisruptionBudget](c.store), func(budget *policyv1.PodDisruptionBudget) bool {
		return !covers(budget)(pod)
	})
	switch {
	case len(budgets) == 0 || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil:
		return nil
	case len(budgets) > 1:
		return statusError(http.StatusInternalServerError, metav1.StatusReasonUnknown,
			"This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.")
	}
	budget, status := budgets[0], c.budgetStatusLocked(budgets[0])
	unhealthyMayGo := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	if status.DisruptionsAllowed > 0 || !isPodReady(pod) && unhealthyMayGo {
		return nil
	}
	refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type:    policyv1.DisruptionBudgetCause,
		Message: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently", budget.Name, status.DesiredHealthy, status.CurrentHealthy),
	}}
	return refusal
}

func covers(budget *policyv1.PodDisruptionBudget) func(*corev1.Pod) bool {
	return selects(budget.Namespace, budget.Spec.Selector)
}

// selects returns a test for the pods of one namespace. No selector matches none, and an empty one all.
func selects(namespace string, selector *metav1.LabelSelector) func(*corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return func(pod *corev1.Pod) bool {
		return err == nil && pod.Namespace == namespace && parsed.Matches(labels.Set(pod.Labels))
	}
}

func (p *pass) reportBudgets() {
	for _, budget := range list[*policyv1.PodDisruptionBudget](p.store) {
		if status := p.budgetStatusLocked(budget); !equality.Semantic.DeepEqual(status, budget.Status) {
			update(p.store, budget, func(budget *policyv1.PodDisruptionBudget) { budget.Status = status })
		}
	}
}

// budgetStatusLocked counts against the pods that exist only for a whole number
// in minAvailable. All else goes by the replicas that their Deployments ask for.
func (c *Cluster) budgetStatusLocked(budget *policyv1.PodDisruptionBudget) policyv1.PodDisruptionBudgetStatus {
	pods := filtered(list[*corev1.Pod](c.store), covers(budget))
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: count(pods, isAvailable)}
	switch spec := budget.Spec; {
	case spec.MaxUnavailable != nil:
		status.ExpectedPods = c.replicasBehindLocked(pods)
		status.DesiredHealthy = max(0, status.ExpectedPods-share(*spec.MaxUnavailable, status.ExpectedPods, roundUp))
	case spec.MinAvailable != nil && spec.MinAvailable.Type == intstr.Int:
		status.ExpectedPods, status.DesiredHealthy = int32(len(pods)), spec.MinAvailable.IntVal
	case spec.MinAvailable != nil:
		status.ExpectedPods = c.replicasBehindLocked(pods)
		status.DesiredHealthy = share(*spec.MinAvailable, status.ExpectedPods, roundUp)
	}
	if status.ExpectedPods > 0 {
		status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	}
	return status
}

func (c *Cluster) replicasBehindLocked(pods []*corev1.Pod) (replicas int32) {
	counted := map[types.UID]bool{}
	for _, pod := range pods {
		deployment, exists := get[*appsv1.Deployment](c.store, pod.Namespace, workloadName(pod))
		if exists && !counted[deployment.UID] {
			counted[deployment.UID] = true
			replicas += *deployment.Spec.Replicas
		}
	}
	return replicas
}

const roundUp, roundDown = true, false

// share resolves a number, or a percentage of total. One that cannot be read is zero.
func share(value intstr.IntOrString, total int32, up bool) int32 {
	resolved, _ := intstr.GetScaledValueFromIntOrPercent(&value, int(total), up)
	return int32(resolved)
}
