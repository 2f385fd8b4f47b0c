package kubernetes

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// installBundled makes the objects that a distribution starts a cluster with.
func (c *Cluster) installBundled(release string) error {
	objects := builtInRoles()
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		objects = append(objects, &corev1.Namespace{Name: name})
	}
	objects = append(objects,
		bundledService(metav1.NamespaceDefault, "kubernetes", 443),
		bundledService(metav1.NamespaceSystem, "kube-dns", 53),
	)
	if c.config.Distribution == Kubeadm {
		objects = append(objects, coreDNS(2), kubeProxy(release), &corev1.ConfigMap{
			Namespace: metav1.NamespaceSystem, Name: kubeadmConfigMap,
			Data: map[string]string{kubeadmConfigKey: c.config.ClusterConfiguration},
		})
		for _, token := range c.config.BootstrapTokens {
			objects = append(objects, c.tokenSecret(token))
		}
	} else {
		objects = append(objects, coreDNS(1))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, object := range objects {
		if err := c.writeLocked(object, nil); err != nil {
			return err
		}
	}
	return nil
}

func bundledService(namespace, name string, port int32) *corev1.Service {
	return &corev1.Service{
		Namespace: namespace, Name: name,
		Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: port}}},
	}
}

// coreDNS may run on control planes, but not on a node that still waits for
// the cloud controller.
func coreDNS(replicas int32) *appsv1.Deployment {
	selector, template := bundledPods("kube-dns", corev1.PodSpec{
		Containers: []corev1.Container{{Name: "coredns", Image: "coredns", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("70Mi")},
		}}},
		Tolerations: []corev1.Toleration{
			{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists},
			{Key: roleLabelPrefix + "control-plane", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		},
	})
	return &appsv1.Deployment{
		Namespace: metav1.NamespaceSystem, Name: "coredns", Labels: template.Labels,
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: selector, Template: template},
	}
}

func kubeProxy(release string) *appsv1.DaemonSet {
	selector, template := bundledPods("kube-proxy", corev1.PodSpec{
		HostNetwork: true,
		Containers:  []corev1.Container{{Name: "kube-proxy", Image: "registry.k8s.io/kube-proxy:" + release}},
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
	})
	return &appsv1.DaemonSet{
		Namespace: metav1.NamespaceSystem, Name: "kube-proxy", Labels: template.Labels,
		Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template},
	}
}

func bundledPods(app string, spec corev1.PodSpec) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{"k8s-app": app}
	return &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{Labels: labels, Spec: spec}
}
