package kubernetes

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"
)

const (
	kubeadmConfigMap = "kubeadm-config"
	kubeadmConfigKey = "ClusterConfiguration"
)

// staticPods run on every kubeadm control plane, with these thousandths of a core.
var staticPods = map[string]int64{"etcd": 100, "kube-apiserver": 250, "kube-controller-manager": 200, "kube-scheduler": 100}

// kubeadmConfig is what a joining node reads in the ConfigMap kubeadm-config.
type kubeadmConfig struct {
	KubernetesVersion string `json:"kubernetesVersion"`
	APIServer         struct {
		CertSANs []string `json:"certSANs"`
	} `json:"apiServer"`
}

// configureByKubeadmLocked gives a node the cluster's configuration as it is now. A control
// plane runs the version that is named there, whichever kubeadm joins it.
func (c *Cluster) configureByKubeadmLocked(node *Node) error {
	stored, exists := get[*corev1.ConfigMap](c.store, metav1.NamespaceSystem, kubeadmConfigMap)
	if !exists {
		return errors.New("unable to fetch the kubeadm-config ConfigMap: not found")
	}
	var config kubeadmConfig
	unreadable := yaml.Unmarshal([]byte(stored.Data[kubeadmConfigKey]), &config)
	deployed, err := version.ParseSemantic(config.KubernetesVersion)
	if err := errors.Join(unreadable, err); err != nil {
		return fmt.Errorf("unable to fetch the kubeadm-config ConfigMap: %w", err)
	}
	if oldest := minorOf(node.config.Version) - 1; int(deployed.Minor()) < oldest {
		return fmt.Errorf("unable to fetch the kubeadm-config ConfigMap: this version of kubeadm only supports deploying clusters "+
			"with the control plane version >= 1.%d.0. Current version: %s", oldest, config.KubernetesVersion)
	}
	node.apiVersion, node.current.SANs = config.KubernetesVersion, config.APIServer.CertSANs
	return nil
}

// mirrorStaticPods shows a control plane's static pods in the API. One that is deleted comes back.
func (p *pass) mirrorStaticPods() {
	for _, kubelet := range p.etcd.voters {
		node, registered := get[*corev1.Node](p.store, "", kubelet.config.Name)
		if p.config.Distribution != Kubeadm || !registered || p.kubelets[node.Name] != kubelet || !kubelet.reports() {
			continue
		}
		for component := range staticPods {
			if _, exists := get[*corev1.Pod](p.store, metav1.NamespaceSystem, component+"-"+node.Name); !exists {
				p.store.put(mirrorPod(component, kubelet.apiVersion, node))
			}
		}
	}
}

func mirrorPod(component, release string, node *corev1.Node) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(staticPods[component], resource.DecimalSI)}
	pod := &corev1.Pod{
		Namespace: metav1.NamespaceSystem, Name: component + "-" + node.Name, OwnerReferences: controlledBy(node),
		Labels:      map[string]string{"component": component, "tier": "control-plane"},
		Annotations: map[string]string{corev1.MirrorPodAnnotationKey: randomSuffix()},
		Spec: corev1.PodSpec{
			NodeName: node.Name, HostNetwork: true,
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}},
			Containers: []corev1.Container{
				{Name: component, Image: "registry.k8s.io/" + component + ":" + release, Resources: corev1.ResourceRequirements{Requests: requests}},
			},
		},
	}
	defaultPod(pod)
	return pod
}
