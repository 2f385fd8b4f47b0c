package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/slipway/slipway/internal/timing"
)

// UninitializedTaint stays on a Node until the cloud controller has found its server.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// AwaitAPI waits until this control plane's API, and so its etcd member, is ready.
func (c *Client) AwaitAPI(ctx context.Context) error {
	return timing.Poll(ctx, c.timing.NodePoll, c.timing.Start, func() error { return c.CheckAPI(ctx) })
}

// CheckAPI asks once.
func (c *Client) CheckAPI(ctx context.Context) error {
	return c.discovery.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

// AwaitRegistered waits until a node's kubelet has joined.
func (c *Client) AwaitRegistered(ctx context.Context, name string) error {
	return timing.Poll(ctx, c.timing.NodePoll, c.timing.Start, func() error {
		return c.watchNode(ctx, name, func(*corev1.Node) error { return nil })
	})
}

// AwaitReady waits until a node can take pods.
func (c *Client) AwaitReady(ctx context.Context, name string, serverID int64) error {
	return timing.Poll(ctx, c.timing.NodePoll, c.timing.Ready, func() error {
		return c.watchNode(ctx, name, func(node *corev1.Node) error { return checkReady(node, serverID) })
	})
}

// AwaitRelease waits until a node is Ready with the kubelet of a release.
func (c *Client) AwaitRelease(ctx context.Context, name, release string) error {
	return timing.Poll(ctx, c.timing.NodePoll, c.timing.Start, func() error {
		return c.watchNode(ctx, name, func(node *corev1.Node) error {
			if running := node.Status.NodeInfo.KubeletVersion; running != release {
				return fmt.Errorf("it last reported %s, not %s", running, release)
			}
			if ready, _, reason := Readiness(node); !ready {
				return fmt.Errorf("it is not Ready: %s", reason)
			}
			return nil
		})
	})
}

// watchNode follows a Node for a while. It returns nil once check does, and otherwise the last reason why not.
func (c *Client) watchNode(ctx context.Context, name string, check func(*corev1.Node) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.timing.KeepAlive)
	defer cancel()
	events, err := c.objects.Resource(nodes).Watch(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	if err != nil {
		return err
	}
	defer events.Stop()
	reason := errors.New("it has not registered with the cluster")
	for event := range events.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		if !isObject || event.Type != watch.Added && event.Type != watch.Modified {
			continue
		}
		var node corev1.Node
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &node); err != nil {
			return err
		}
		if reason = check(&node); reason == nil {
			break
		}
	}
	return reason
}

func checkReady(node *corev1.Node, serverID int64) error {
	switch ready, _, reason := Readiness(node); {
	case !ready:
		return fmt.Errorf("it is not Ready: %s", reason)
	case node.Spec.ProviderID != fmt.Sprintf("hcloud://%d", serverID),
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == UninitializedTaint }):
		return errors.New("the cloud controller has not initialised it")
	}
	return nil
}

// Workload is a Deployment or DaemonSet.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

func (w Workload) resource() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource(strings.ToLower(w.Kind) + "s")
}

// Workloads picks out the objects that roll out.
func Workloads(objects []*unstructured.Unstructured) []Workload {
	var workloads []Workload
	for _, object := range objects {
		if kind := object.GetKind(); kind == "Deployment" || kind == "DaemonSet" {
			workloads = append(workloads, Workload{kind, object.GetNamespace(), object.GetName()})
		}
	}
	return workloads
}

// AwaitRollouts waits until each workload runs everywhere that it should.
func (c *Client) AwaitRollouts(ctx context.Context, workloads []Workload) error {
	return timing.Poll(ctx, c.timing.NodePoll, c.timing.Rollout, func() error {
		for ; len(workloads) > 0; workloads = workloads[1:] {
			if err := c.checkRollout(ctx, workloads[0]); err != nil {
				return fmt.Errorf("%s has not rolled out: %w", workloads[0], err)
			}
		}
		return nil
	})
}

// AwaitDaemons waits until the workloads' pods on these nodes are ready. A rollout would wait for nodes that are down too.
func (c *Client) AwaitDaemons(ctx context.Context, workloads []Workload, nodes []string) error {
	return timing.Poll(ctx, c.timing.NodePoll, c.timing.Rollout, func() error {
		for ; len(nodes) > 0; nodes = nodes[1:] {
			if err := c.checkDaemons(ctx, workloads, nodes[0]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Client) checkDaemons(ctx context.Context, workloads []Workload, node string) error {
	onNode, err := list[corev1.Pod](ctx, c, pods, fields.OneTermEqualSelector("spec.nodeName", node).String())
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	for i := range onNode {
		pod, owner := &onNode[i], metav1.GetControllerOfNoCopy(&onNode[i])
		if owner != nil && slices.Contains(workloads, Workload{owner.Kind, pod.Namespace, owner.Name}) && !slices.ContainsFunc(pod.Status.Conditions, isReady) {
			return fmt.Errorf("pod %s/%s on %s is not ready", pod.Namespace, pod.Name, node)
		}
	}
	return err
}

func (c *Client) checkRollout(ctx context.Context, w Workload) error {
	object, err := c.objects.Resource(w.resource()).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	result, err := status.Compute(object)
	if err == nil && result.Status != status.CurrentStatus {
		return errors.New(result.Message)
	}
	return err
}
