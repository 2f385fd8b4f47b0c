package kubernetes

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nodeGracePeriod is how long a silent node still counts as it last was.
const nodeGracePeriod = 50 * time.Second

func (c *Cluster) nodesLocked() []*corev1.Node { return list[*corev1.Node](c.store) }

// monitorNodes writes each node's Ready condition, and the taints that follow from it.
func (p *pass) monitorNodes() {
	for _, node := range p.nodesLocked() {
		old, ready := readyCondition(node), p.readiness(node)
		if ready.Status != old.Status || ready.Message != old.Message {
			if ready.LastTransitionTime = old.LastTransitionTime; ready.Status != old.Status {
				ready.LastTransitionTime = metav1.NewTime(p.now)
			}
			node = clone(node)
			node.Status.Conditions = []corev1.NodeCondition{ready}
			p.store.put(node)
		}
		p.taintByCondition(node)
		// They differ after a restore.
		if kubelet := p.kubelets[node.Name]; kubelet.reports() && node.Status.NodeInfo != kubelet.systemInfo() {
			update(p.store, node, func(node *corev1.Node) { node.Status.NodeInfo = kubelet.systemInfo() })
		}
	}
}

func (p *pass) readiness(node *corev1.Node) corev1.NodeCondition {
	kubelet := p.kubelets[node.Name]
	if !kubelet.reports() {
		if kubelet != nil && !p.hasPassed(p.world.scaled(nodeGracePeriod), p.firstSeen(&kubelet.silentSince)) {
			return readyCondition(node)
		}
		return corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status."}
	}
	kubelet.silentSince = time.Time{}
	if err := p.checkPodNetwork(kubelet, node); err != nil {
		return corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady", Message: "container runtime network not ready: " + err.Error()}
	}
	return corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}
}

func (p *pass) checkPodNetwork(kubelet *Node, node *corev1.Node) error {
	switch overlay := kubelet.current.OverlayAddress; {
	case !p.config.BundledCNI && !kubelet.hasCNI:
		return errors.New("cni plugin not initialized")
	case node.Spec.PodCIDR == "":
		return errors.New("the node has no pod range")
	case p.config.BundledCNI && (!overlay.IsValid() || overlay != kubelet.config.Host.Addresses().Private):
		return errPublicOverlay
	}
	return nil
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

func isReady(node *corev1.Node) bool { return readyCondition(node).Status == corev1.ConditionTrue }

func isUninitializedTaint(taint corev1.Taint) bool { return taint.Key == uninitializedTaint }
