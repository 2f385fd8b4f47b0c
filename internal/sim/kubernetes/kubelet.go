package kubernetes

import (
	"encoding/binary"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	roleLabelPrefix    = "node-role.kubernetes.io/"
	uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

	// nodeGracePeriod is how long a silent node still counts as it last was.
	nodeGracePeriod = 50 * time.Second
	nodeMaskBits    = 24
)

// registerLocked makes the kubelet's Node object, unless there is one: labels
// and taints count only the first time.
func (c *Cluster) registerLocked(n *Node) {
	config := n.config
	c.kubelets[config.Name] = n
	if _, exists := get[*corev1.Node](c.store, "", config.Name); exists {
		return
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: config.Name, Labels: n.labels()},
		Spec:       corev1.NodeSpec{Taints: slices.Clone(config.Taints)},
		Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: config.Version, OperatingSystem: "linux"},
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: config.address().String()},
				{Type: corev1.NodeHostName, Address: config.Name},
			},
		},
	}
	if podCIDR, ok := c.freePodCIDRLocked(); ok {
		node.Spec.PodCIDR, node.Spec.PodCIDRs = podCIDR, []string{podCIDR}
	}
	switch {
	case c.config.BundledCloudController:
		node.Spec.ProviderID = "k3s://" + config.Name
	case config.ExternalCloudProvider:
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: uninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	}
	c.store.put(node)
}

func (n *Node) labels() map[string]string {
	labels := map[string]string{corev1.LabelHostname: n.config.Name, corev1.LabelOSStable: "linux"}
	maps.Copy(labels, n.config.Labels)
	switch {
	case !n.controlPlane:
	case n.cluster.config.Distribution == K3s:
		labels[roleLabelPrefix+"control-plane"], labels[roleLabelPrefix+"etcd"] = "true", "true"
	default:
		labels[roleLabelPrefix+"control-plane"], labels[corev1.LabelNodeExcludeBalancers] = "", ""
	}
	return labels
}

// freePodCIDRLocked returns the first part of the pod range that no node has.
func (c *Cluster) freePodCIDRLocked() (string, bool) {
	taken := map[string]bool{}
	for _, node := range c.nodesLocked() {
		taken[node.Spec.PodCIDR] = true
	}
	pods := c.config.PodCIDR.Masked()
	for address := pods.Addr(); address.Is4() && pods.Contains(address); {
		if part := netip.PrefixFrom(address, nodeMaskBits).String(); !taken[part] {
			return part, true
		}
		next := binary.BigEndian.Uint32(address.AsSlice()) + 1<<(32-nodeMaskBits)
		address, _ = netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, next))
	}
	return "", false
}

func (c *Cluster) nodesLocked() []*corev1.Node { return list[*corev1.Node](c.store) }

// deleteNodeLocked removes a Node object. On k3s its etcd member and its
// password go with it; on kubeadm the member stays.
func (c *Cluster) deleteNodeLocked(node *corev1.Node) {
	c.store.remove(node)
	delete(c.kubelets, node.Name)
	if c.config.Distribution == K3s {
		c.etcd.remove(node.Name)
		c.store.remove(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: passwordSecret(node.Name)}})
	}
}

// monitorNodes writes each node's Ready condition, and the taints that follow from it.
func (p *pass) monitorNodes() {
	networked := p.nodesWithFlannel()
	for _, node := range p.nodesLocked() {
		old := readyCondition(node)
		ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}
		switch kubelet := p.kubelets[node.Name]; {
		case kubelet != nil && kubelet.isRunning():
			if err := p.checkPodNetwork(kubelet, node, networked[node.Name]); err != nil {
				ready.Status, ready.Reason = corev1.ConditionFalse, "KubeletNotReady"
				ready.Message = "container runtime network not ready: " + err.Error()
			}
		case kubelet == nil || p.hasPassed(p.world.scaled(nodeGracePeriod), kubelet.stoppedAt):
			ready.Status, ready.Reason, ready.Message = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status."
		default:
			continue
		}
		if ready.Status != old.Status || ready.Message != old.Message {
			ready.LastTransitionTime = metav1.NewTime(p.now)
			update(p.store, node, func(node *corev1.Node) { setReady(node, ready) })
		}
	}
}

func (p *pass) checkPodNetwork(kubelet *Node, node *corev1.Node, hasFlannelPod bool) error {
	switch overlay := kubelet.config.OverlayAddress; {
	case !p.config.BundledCNI && !hasFlannelPod:
		return errors.New("cni plugin not initialized")
	case node.Spec.PodCIDR == "":
		return errors.New("the node has no pod range")
	case p.config.BundledCNI && (!overlay.IsValid() || overlay != kubelet.config.Host.Addresses().Private):
		return errPublicOverlay
	}
	return nil
}

func setReady(node *corev1.Node, ready corev1.NodeCondition) {
	node.Status.Conditions = []corev1.NodeCondition{ready}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
	})
	key, tainted := map[corev1.ConditionStatus]string{
		corev1.ConditionFalse:   corev1.TaintNodeNotReady,
		corev1.ConditionUnknown: corev1.TaintNodeUnreachable,
	}[ready.Status]
	if tainted {
		node.Spec.Taints = append(node.Spec.Taints,
			corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule},
			corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute, TimeAdded: &ready.LastTransitionTime})
	}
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
