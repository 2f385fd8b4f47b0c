package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/timing"
)

// These annotations tell slipway's changes to a Node from everyone else's.
const (
	cordonAnnotation = "slipway/cordoned"
	labelsAnnotation = "slipway/managed-labels"
	taintsAnnotation = "slipway/managed-taints"
)

// Nodes returns every Node.
func (c *Client) Nodes(ctx context.Context) ([]corev1.Node, error) {
	return list[corev1.Node](ctx, c, nodes, "")
}

// Readiness says whether a node is Ready and since when that has been so. The reason is empty for one that is.
func Readiness(node *corev1.Node) (ready bool, since time.Time, reason string) {
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		since = cmp.Or(condition.LastTransitionTime, node.CreationTimestamp).Time
		if condition.Status == corev1.ConditionTrue {
			return true, since, ""
		}
		return false, since, cmp.Or(condition.Message, condition.Reason, "its kubelet gives no reason")
	}
	return false, node.CreationTimestamp.Time, "its kubelet has not reported"
}

// Cordon keeps new pods off a node. One that is cordoned already stays the business of whoever did that.
func (c *Client) Cordon(ctx context.Context, node string) error {
	return c.editNode(ctx, "cordon", node, func(node *corev1.Node) {
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonAnnotation, "true")
		}
	})
}

// Uncordon undoes Cordon, and never an operator's cordon.
func (c *Client) Uncordon(ctx context.Context, node string) error {
	return c.editNode(ctx, "uncordon", node, func(node *corev1.Node) {
		if metav1.HasAnnotation(node.ObjectMeta, cordonAnnotation) {
			node.Spec.Unschedulable = false
			delete(node.Annotations, cordonAnnotation)
		}
	})
}

// Mark makes slipway's labels and taints on a node exactly these. Those that it never marked stay.
func (c *Client) Mark(ctx context.Context, node string, labels map[string]string, taints []corev1.Taint) error {
	err := c.editNode(ctx, "label and taint", node, func(node *corev1.Node) { mark(node, labels, taints) })
	if apierrors.IsInvalid(err) {
		return fault.Permanentf("Correct the pool's labels and taints in the cluster file.", "%w", err)
	}
	return err
}

// HasMarks reports whether Mark would change nothing.
func HasMarks(node *corev1.Node, labels map[string]string, taints []corev1.Taint) bool {
	marked := node.DeepCopy()
	mark(marked, labels, taints)
	return maps.Equal(marked.Labels, node.Labels) && maps.Equal(marked.Annotations, node.Annotations) &&
		equality.Semantic.DeepEqual(marked.Spec.Taints, node.Spec.Taints)
}

func mark(node *corev1.Node, labels map[string]string, taints []corev1.Taint) {
	for _, key := range manage(node, labelsAnnotation, slices.Collect(maps.Keys(labels))) {
		delete(node.Labels, key)
	}
	for key, value := range labels {
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}

	var wanted []string
	for _, taint := range taints {
		wanted = append(wanted, taintID(taint))
		if i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); i >= 0 {
			node.Spec.Taints[i].Value = taint.Value
		} else {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	dropped := manage(node, taintsAnnotation, wanted)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(dropped, taintID(t)) })
}

// taintID is what makes a taint unique on a node.
func taintID(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

// manage records keys in an annotation, and returns those that it held and no longer does.
func manage(node *corev1.Node, annotation string, keys []string) (dropped []string) {
	before := strings.Fields(node.Annotations[annotation])
	delete(node.Annotations, annotation)
	if len(keys) > 0 {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, annotation, strings.Join(slices.Sorted(slices.Values(keys)), " "))
	}
	return slices.DeleteFunc(before, func(key string) bool { return slices.Contains(keys, key) })
}

// DeleteNode removes a Node and waits until it is gone, so that a new server can take its name.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	if err := c.remove(ctx, nodes, "", name, ""); err != nil {
		return err
	}
	// k3s holds a control plane's Node until it has taken the member out of etcd.
	err := timing.Poll(ctx, c.timing.NodePoll, c.timing.Busy, func() error {
		node, err := get[corev1.Node](ctx, c, nodes, "", name)
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err == nil && node.DeletionTimestamp != nil:
			return fmt.Errorf("it is held by the finalizers %s", strings.Join(node.Finalizers, ", "))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("delete Node %s: %w", name, err)
	}
	// k3s would hold the old server's password against the new one, and forgets it only for a Node that registered.
	return c.remove(ctx, secrets, metav1.NamespaceSystem, name+".node-password.k3s", "")
}

// editNode has nothing to do for a Node that is gone.
func (c *Client) editNode(ctx context.Context, verb, name string, change func(*corev1.Node)) error {
	if err := edit(ctx, c, nodes, "", name, change); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s Node %s: %w", verb, name, err)
	}
	return nil
}
