package kubernetes

import (
	"cmp"
	"net/netip"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

const (
	defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"
	firstNodePort          = 30000
)

// defaultLocked fills in the fields that clients and controllers rely on.
func (c *Cluster) defaultLocked(object Object) {
	switch o := object.(type) {
	case *corev1.Namespace:
		o.Status.Phase = corev1.NamespaceActive
	case *corev1.Secret:
		defaultSecret(o)
	case *corev1.Service:
		c.defaultServiceLocked(o)
	case *corev1.PersistentVolumeClaim:
		c.defaultClaimLocked(o)
	case *appsv1.Deployment:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, new(int32(1)))
		o.Spec.ProgressDeadlineSeconds = cmp.Or(o.Spec.ProgressDeadlineSeconds, new(int32(600)))
		o.Spec.Strategy.Type = cmp.Or(o.Spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	case *appsv1.DaemonSet:
		o.Spec.UpdateStrategy.Type = cmp.Or(o.Spec.UpdateStrategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	case *storagev1.StorageClass:
		o.ReclaimPolicy = cmp.Or(o.ReclaimPolicy, new(corev1.PersistentVolumeReclaimDelete))
		o.VolumeBindingMode = cmp.Or(o.VolumeBindingMode, new(storagev1.VolumeBindingImmediate))
	}
}

func defaultSecret(secret *corev1.Secret) {
	secret.Type = cmp.Or(secret.Type, corev1.SecretTypeOpaque)
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

func (c *Cluster) defaultServiceLocked(service *corev1.Service) {
	spec := &service.Spec
	spec.Type = cmp.Or(spec.Type, corev1.ServiceTypeClusterIP)
	addresses, nodePorts := map[string]bool{}, map[int32]bool{}
	for _, other := range list[*corev1.Service](c.store) {
		addresses[other.Spec.ClusterIP] = true
		for _, port := range other.Spec.Ports {
			nodePorts[port.NodePort] = true
		}
	}
	if spec.ClusterIP == "" && spec.Type != corev1.ServiceTypeExternalName {
		spec.ClusterIP = freeAddress(c.config.ServiceCIDR, addresses).String()
	}
	hasNodePorts := spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
	for i := range spec.Ports {
		port := &spec.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		for next := int32(firstNodePort); hasNodePorts && port.NodePort == 0; next++ {
			if !nodePorts[next] {
				port.NodePort, nodePorts[next] = next, true
			}
		}
	}
}

func freeAddress(within netip.Prefix, taken map[string]bool) netip.Addr {
	address := within.Addr().Next()
	for taken[address.String()] {
		address = address.Next()
	}
	return address
}

func (c *Cluster) defaultClaimLocked(claim *corev1.PersistentVolumeClaim) {
	claim.Status.Phase = cmp.Or(claim.Status.Phase, corev1.ClaimPending)
	for _, class := range list[*storagev1.StorageClass](c.store) {
		if claim.Spec.StorageClassName == nil && class.Annotations[defaultClassAnnotation] == "true" {
			claim.Spec.StorageClassName = new(class.Name)
		}
	}
}
