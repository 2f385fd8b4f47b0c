package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/timing"
)

// Blocked is a drain that takes a person's decision.
type Blocked struct {
	Node string
	// Reasons has a clause for each pod or volume in the way.
	Reasons []string
}

func (b *Blocked) Error() string {
	return fmt.Sprintf("cannot drain %s: %s", b.Node, summarise(b.Reasons))
}

func summarise(reasons []string) string {
	const shown = 5
	if len(reasons) > shown {
		return fmt.Sprintf("%s; and %d more", strings.Join(reasons[:shown], "; "), len(reasons)-shown)
	}
	return strings.Join(reasons, "; ")
}

// Drain evicts the pods of a cordoned node within their disruption budgets, and reports each change in what it waits for.
// What nothing would bring back, a pod with no controller or a local volume, is *Blocked before any pod is touched;
// a pod that is still there at the deadline is *Blocked then. With force, such pods and the volumes' claims are deleted.
func (c *Client) Drain(ctx context.Context, node string, force bool, report func(waitingFor string)) error {
	s, err := c.onNode(ctx, node)
	if err != nil || len(s.Nodes) == 0 {
		return err
	}
	if losses := losses(s, node); len(losses) > 0 && !force {
		return &Blocked{node, losses}
	}
	if err := c.evictAll(ctx, s, node, force, report); err != nil {
		return err
	}
	// A claim that stayed bound to this node's disk would keep its pod from ever running again.
	for _, claim := range s.localClaims(node) {
		if err := c.remove(ctx, claims, claim.Namespace, claim.Name, claim.UID); err != nil {
			return err
		}
	}
	return nil
}

// Vacate is Drain for a node that comes back, so nothing on it is lost: a pod with no controller stays, and so do volumes.
func (c *Client) Vacate(ctx context.Context, node string, force bool, report func(waitingFor string)) error {
	s, err := c.onNode(ctx, node)
	if err != nil {
		return err
	}
	s.Pods = slices.DeleteFunc(s.Pods, func(pod corev1.Pod) bool { return metav1.GetControllerOfNoCopy(&pod) == nil })
	return c.evictAll(ctx, s, node, force, report)
}

func (c *Client) onNode(ctx context.Context, node string) (Snapshot, error) {
	d := drain{node: node}
	return c.snapshot(ctx, d.nodeSelector(), d.podSelector()+","+unfinished)
}

func (c *Client) evictAll(ctx context.Context, s Snapshot, node string, force bool, report func(waitingFor string)) error {
	d := &drain{client: c, node: node, report: report, pods: map[types.UID]bool{}, budgetsOf: s.BudgetFinder()}
	for i := range s.Pods {
		d.pods[s.Pods[i].UID] = !IsDaemon(&s.Pods[i])
	}
	left, err := d.empty(ctx, d.evict)
	switch {
	case err != nil || len(left) == 0:
		return err
	case !force:
		return &Blocked{node, left}
	}
	// What outlasts this too is left to its fate.
	_, err = d.empty(ctx, d.delete)
	return err
}

func losses(s Snapshot, node string) []string {
	var reasons []string
	for _, claim := range s.LocalVolumes(node) {
		reasons = append(reasons, fmt.Sprintf("volume %s has its data on the node's own disk", claim))
	}
	for i := range s.Pods {
		if pod := &s.Pods[i]; metav1.GetControllerOfNoCopy(pod) == nil && !IsDaemon(pod) && pod.DeletionTimestamp == nil {
			reasons = append(reasons, describe(pod)+" has no controller to start it elsewhere")
		}
	}
	return reasons
}

type drain struct {
	client *Client
	node   string
	// pods are those to move. One that arrives later tolerates the cordon, and would be chased for ever.
	pods      map[types.UID]bool
	budgetsOf func(*corev1.Pod) []*policyv1.PodDisruptionBudget
	report    func(waitingFor string)
	reported  string
}

// A dismissal asks a pod to go. It returns the refusal, if there is one.
type dismissal func(context.Context, *corev1.Pod) (refusal string, err error)

// empty dismisses pods until none is left or the deadline has passed, and returns why any are left.
func (d *drain) empty(ctx context.Context, dismiss dismissal) ([]string, error) {
	patience := d.client.timing
	deadline := time.Now().Add(patience.Drain)
	for {
		last := time.Now().After(deadline)
		refused, stopping, err := d.round(ctx, dismiss)
		left := slices.Concat(refused, stopping)
		if err != nil || len(left) == 0 || last {
			return left, err
		}
		if summary := summarise(left); summary != d.reported && d.report != nil {
			d.reported = summary
			d.report(summary)
		}
		pause := patience.NodePoll
		if len(refused) > 0 {
			pause = max(pause, patience.FirstRetry)
		}
		if err := timing.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func (d *drain) round(ctx context.Context, dismiss dismissal) (refused, stopping []string, err error) {
	node, err := list[corev1.Node](ctx, d.client, nodes, d.nodeSelector())
	if err != nil || len(node) == 0 {
		return nil, nil, err
	}
	// Only a live kubelet can confirm that a pod has stopped.
	alive, _, _ := Readiness(&node[0])
	// An evicted pod is finished as soon as its containers are, but stays until the kubelet has unmounted its volumes.
	present, err := list[corev1.Pod](ctx, d.client, pods, d.podSelector())
	if err != nil {
		return nil, nil, err
	}
	for i := range present {
		pod, refusal := &present[i], ""
		if !d.pods[pod.UID] {
			continue
		}
		if pod.DeletionTimestamp == nil {
			if refusal, err = dismiss(ctx, pod); err != nil {
				return nil, nil, err
			}
		}
		if refusal != "" {
			refused = append(refused, describe(pod)+" "+refusal)
		} else if alive {
			stopping = append(stopping, describe(pod)+" is still stopping")
		}
	}
	return refused, stopping, nil
}

func (d *drain) evict(ctx context.Context, pod *corev1.Pod) (string, error) {
	body, err := json.Marshal(policyv1.Eviction{
		APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction",
		Namespace: pod.Namespace, Name: pod.Name,
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	})
	if err != nil {
		return "", err
	}
	// Left to retry, client-go would sleep for as long as a refusal suggests.
	err = d.client.discovery.RESTClient().Post().AbsPath("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "eviction").
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).MaxRetries(0).Do(ctx).Error()
	if err == nil || apierrors.IsNotFound(err) {
		return "", nil
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return "", fmt.Errorf("evict %s: %w", describe(pod), err)
	}
	var names []string
	for _, budget := range d.budgetsOf(pod) {
		names = append(names, budget.Namespace+"/"+budget.Name)
	}
	switch cause, held := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); {
	case len(names) > 1:
		return "is under more than one disruption budget, which forbids eviction: " + strings.Join(names, ", "), nil
	case held && len(names) == 1:
		return fmt.Sprintf("is held by disruption budget %s (%s)", names[0], cause.Message), nil
	case held:
		return fmt.Sprintf("is held by a disruption budget (%s)", cause.Message), nil
	}
	return fmt.Sprintf("cannot be evicted (%s)", status), nil
}

func (d *drain) delete(ctx context.Context, pod *corev1.Pod) (string, error) {
	return "", d.client.remove(ctx, pods, pod.Namespace, pod.Name, pod.UID)
}

func (d *drain) nodeSelector() string {
	return fields.OneTermEqualSelector("metadata.name", d.node).String()
}

func (d *drain) podSelector() string {
	return fields.OneTermEqualSelector("spec.nodeName", d.node).String()
}

func describe(pod *corev1.Pod) string { return "pod " + pod.Namespace + "/" + pod.Name }
