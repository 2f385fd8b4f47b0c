package addons

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/state"
)

// CloudController is the workload that every node waits for before it takes pods.
var CloudController = kube.Workload{Kind: "Deployment", Namespace: "kube-system", Name: "hcloud-cloud-controller-manager"}

var cloudController = Addon{Name: "cloud-controller", patches: func(c state.Cluster) []types.Patch {
	container := CloudController.Name
	return []types.Patch{
		restartWithSecret(c, CloudController),
		stopBeforeStarting(CloudController),
		appendArg(CloudController, container, "--cluster-cidr="+c.Ranges.Pods.String()),
		setEnv(CloudController, container,
			// Flannel carries pod traffic itself, so the network needs no routes.
			corev1.EnvVar{Name: "HCLOUD_NETWORK_ROUTES_ENABLED", Value: "false"},
			// With these a plain Service of type LoadBalancer works, behind the nodes' firewalls.
			corev1.EnvVar{Name: "HCLOUD_LOAD_BALANCERS_LOCATION", Value: c.Spec.Location},
			corev1.EnvVar{Name: "HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP", Value: "true"},
			corev1.EnvVar{Name: "HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS", Value: "true"}),
	}
}}
