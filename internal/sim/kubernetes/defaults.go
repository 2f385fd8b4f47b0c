package kubernetes

import (
	"cmp"
	"maps"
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
	case *corev1.PersistentVolume:
		o.Spec.PersistentVolumeReclaimPolicy = cmp.Or(o.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
		o.Status.Phase = cmp.Or(o.Status.Phase, corev1.VolumeAvailable)
	case *corev1.Pod:
		defaultPod(o)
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

// defaultPod also does what admission does: a pod outstays its node's failure by five minutes.
func defaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	pod.Status.Phase = cmp.Or(pod.Status.Phase, corev1.PodPending)
	spec.TerminationGracePeriodSeconds = cmp.Or(spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !tolerates(spec.Tolerations, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute}) {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
	for i := range spec.Containers {
		container := &spec.Containers[i]
		requests := corev1.ResourceList{}
		maps.Copy(requests, container.Resources.Limits)
		maps.Copy(requests, container.Resources.Requests)
		container.Resources.Requests = requests
		for j := range container.Ports {
			if spec.HostNetwork {
				container.Ports[j].HostPort = container.Ports[j].ContainerPort
			}
		}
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
