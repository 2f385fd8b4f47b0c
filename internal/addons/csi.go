package addons

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/state"
)

const (
	// CSIDriver is the name by which PersistentVolumes know the CSI addon.
	CSIDriver = "csi.hetzner.cloud"
	// CSILocationLabel ties a volume to the nodes of its location.
	CSILocationLabel = CSIDriver + "/location"
)

var csi = Addon{Name: "csi", patches: func(c state.Cluster) []types.Patch {
	controller := kube.Workload{Kind: "Deployment", Namespace: "kube-system", Name: "hcloud-csi-controller"}
	// Volumes outlive the cluster, and only these labels then say whose they were.
	labels := cloud.LabelCluster + "=" + c.Spec.Name + "," + cloud.LabelID + "=" + c.ID
	return []types.Patch{
		restartWithSecret(c, controller),
		setEnv(controller, "hcloud-csi-driver", corev1.EnvVar{Name: "HCLOUD_VOLUME_EXTRA_LABELS", Value: labels}),
	}
}}
