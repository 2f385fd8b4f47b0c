package kubernetes

import (
	"cmp"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	roleLabelPrefix    = "node-role.kubernetes.io/"
	uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

	nodeMaskBits   = 24
	defaultMaxPods = 110
	mebibyte       = 1 << 20
)

// registerLocked makes the kubelet's Node object, unless there is one: labels
// and taints count only the first time. What the machine is, counts at each start.
func (c *Cluster) registerLocked(n *Node) {
	c.kubelets[n.config.Name] = n
	node, exists := get[*corev1.Node](c.store, "", n.config.Name)
	if exists {
		node = clone(node)
	} else {
		node = c.newNodeLocked(n)
	}
	node.Status.NodeInfo = n.systemInfo()
	node.Status.Capacity, node.Status.Allocatable = c.resourcesOf(n.current)
	if n.controlPlane && c.config.Distribution == K3s && !c.config.SQLite {
		n.markAsMember(node)
	}
	c.store.put(node)
}

func (n *Node) systemInfo() corev1.NodeSystemInfo {
	return corev1.NodeSystemInfo{KubeletVersion: n.current.Version, OperatingSystem: "linux", Architecture: n.current.Arch, BootID: n.current.BootID}
}

func (c *Cluster) newNodeLocked(n *Node) *corev1.Node {
	config := n.current
	node := &corev1.Node{
		Name: config.Name, Labels: n.labels(),
		Spec: corev1.NodeSpec{Taints: slices.Clone(config.Taints)},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: config.address().String()},
			{Type: corev1.NodeHostName, Address: config.Name},
		}},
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
	return node
}

// resourcesOf gives pods less memory than the server type names, as real nodes do: the
// kernel's share is an estimate, and kubeadm's kubelet keeps 100 MiB free besides.
func (c *Cluster) resourcesOf(config NodeConfig) (capacity, allocatable corev1.ResourceList) {
	size := Size{Cores: 2, MemoryGB: 4}
	if sizeOf := c.world.options.SizeOf; sizeOf != nil {
		size = sizeOf(config.Host.Addresses())
	}
	memory := int64(size.MemoryGB*1024*0.96-120) * mebibyte
	capacity = corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(size.Cores), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(cmp.Or(config.MaxPods, defaultMaxPods), resource.DecimalSI),
	}
	allocatable = capacity.DeepCopy()
	if c.config.Distribution == Kubeadm {
		allocatable[corev1.ResourceMemory] = *resource.NewQuantity(memory-100*mebibyte, resource.BinarySI)
	}
	for _, reservation := range config.Reserved {
		for name, left := range allocatable {
			left.Sub(reservation[name])
			allocatable[name] = left
		}
	}
	return capacity, allocatable
}

func (n *Node) labels() map[string]string {
	labels := map[string]string{corev1.LabelHostname: n.config.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: n.current.Arch}
	maps.Copy(labels, n.current.Labels)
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
