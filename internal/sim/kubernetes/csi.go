package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	csiDriverName          = "csi.hetzner.cloud"
	csiLocationLabel       = csiDriverName + "/location"
	selectedNodeAnnotation = "volume.kubernetes.io/selected-node"
	minVolumeGB            = 10
	gigabyte               = 1 << 30
)

// A csiController is the running controller half of Hetzner's CSI driver.
type csiController struct {
	process
	world *Clusters
	// location is that of the server that it runs on.
	location    string
	extraLabels labels.Set
}

func isCSIController(candidate process) bool {
	return candidate.program == csiProgram && slices.Contains(candidate.args, "-controller")
}

func isCSINode(candidate process) bool {
	return candidate.program == csiProgram && slices.Contains(candidate.args, "-node")
}

func (p *pass) newCSIController(started process) (csiController, error) {
	if p.world.options.Cloud == nil {
		return csiController{}, errNoCloud
	}
	extraLabels, err := labels.ConvertSelectorToLabelsMap(started.env["HCLOUD_VOLUME_EXTRA_LABELS"])
	if err != nil {
		return csiController{}, fmt.Errorf("could not parse extra labels for volumes: %w", err)
	}
	server, err := p.world.options.Cloud.FindServer(started.env["HCLOUD_TOKEN"], started.kubelet.config.Name)
	return csiController{started, p.world, server.Location, extraLabels}, err
}

func (csi csiController) client() *hcloud.Client { return csi.world.client(csi.env["HCLOUD_TOKEN"]) }

// consumeClaim tells a claim where its first pod runs, and reports whether it is bound.
func (p *pass) consumeClaim(namespace, name string, node *corev1.Node) bool {
	claim, exists := get[*corev1.PersistentVolumeClaim](p.store, namespace, name)
	if exists && claim.Annotations[selectedNodeAnnotation] == "" {
		update(p.store, claim, func(claim *corev1.PersistentVolumeClaim) {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, selectedNodeAnnotation, node.Name)
		})
	}
	return exists && claim.Status.Phase == corev1.ClaimBound
}

// labelLocations gives each node that runs the driver the label that its volumes' affinity asks for.
func (p *pass) labelLocations() {
	for _, driver := range p.processes(isCSINode) {
		node, _ := get[*corev1.Node](p.store, "", driver.kubelet.config.Name)
		if node != nil && node.Labels[csiLocationLabel] != node.Labels[corev1.LabelTopologyRegion] {
			update(p.store, node, func(node *corev1.Node) { node.Labels[csiLocationLabel] = node.Labels[corev1.LabelTopologyRegion] })
		}
	}
}

func (p *pass) runCSIController() {
	p.labelLocations()
	running := p.processes(isCSIController)
	if len(running) == 0 {
		return
	}
	csi, err := p.newCSIController(running[0])
	if err != nil {
		return // Its token has gone since it started.
	}
	for _, claim := range list[*corev1.PersistentVolumeClaim](p.store) {
		if claim.Spec.VolumeName == "" && claim.Spec.StorageClassName != nil {
			p.provision(csi, claim)
		}
	}
	for _, volume := range list[*corev1.PersistentVolume](p.store) {
		ref := volume.Spec.ClaimRef
		if ref == nil || volume.Spec.CSI == nil {
			continue
		}
		claim, exists := get[*corev1.PersistentVolumeClaim](p.store, ref.Namespace, ref.Name)
		if released := !exists || claim.UID != ref.UID; released && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			p.pursue(volume, "deleted", csi.process, func(ctx context.Context) (func(*store), error) {
				return func(s *store) { s.remove(volume) }, csi.deleteVolume(ctx, volume.Name)
			})
		}
	}
}

// provision makes a claim's volume: beside its consumer, or at once if its
// class does not wait for one.
func (p *pass) provision(csi csiController, claim *corev1.PersistentVolumeClaim) {
	class, exists := get[*storagev1.StorageClass](p.store, "", *claim.Spec.StorageClassName)
	if !exists || class.Provisioner != csiDriverName {
		return
	}
	consumer, consumed := get[*corev1.Node](p.store, "", claim.Annotations[selectedNodeAnnotation])
	if !consumed && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer {
		return
	}
	p.pursue(claim, "bound", csi.process, func(ctx context.Context) (func(*store), error) {
		volume, err := csi.ensureVolume(ctx, claim, consumer)
		return func(s *store) { bind(s, claim, persistentVolume(claim, class, volume)) }, err
	})
}

// ensureVolume makes a volume, attached to the consumer's server if there is one.
func (csi csiController) ensureVolume(ctx context.Context, claim *corev1.PersistentVolumeClaim, consumer *corev1.Node) (*hcloud.Volume, error) {
	client, name := csi.client(), "pvc-"+string(claim.UID)
	if volume, _, err := client.Volume.GetByName(ctx, name); volume != nil || err != nil {
		return volume, err
	}
	opts := hcloud.VolumeCreateOpts{
		Name:   name,
		Size:   max(minVolumeGB, int((claim.Spec.Resources.Requests.Storage().Value()+gigabyte-1)/gigabyte)),
		Labels: map[string]string{"managed-by": "csi-driver", "pvc-name": claim.Name, "pvc-namespace": claim.Namespace, "pv-name": name},
	}
	maps.Copy(opts.Labels, csi.extraLabels)
	if consumer == nil {
		opts.Location = &hcloud.Location{Name: csi.location}
	} else if id, ok := serverIDOf(consumer); ok {
		opts.Server = &hcloud.Server{ID: id}
	} else {
		return nil, errors.New("the consumer's node has no provider ID")
	}
	created, _, err := client.Volume.Create(ctx, opts)
	if err != nil {
		return nil, err
	}
	return created.Volume, client.Action.WaitFor(ctx, append(created.NextActions, created.Action)...)
}

func persistentVolume(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, volume *hcloud.Volume) *corev1.PersistentVolume {
	inLocation := corev1.NodeSelectorRequirement{Key: csiLocationLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{volume.Location.Name}}
	return &corev1.PersistentVolume{
		Name: volume.Name,
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(int64(volume.Size)*gigabyte, resource.BinarySI)},
			AccessModes:                   claim.Spec.AccessModes,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy,
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriverName, VolumeHandle: strconv.FormatInt(volume.ID, 10)},
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inLocation}}},
			}},
		},
	}
}

func (csi csiController) deleteVolume(ctx context.Context, name string) error {
	client := csi.client()
	volume, _, err := client.Volume.GetByName(ctx, name)
	if volume == nil {
		return err
	}
	if volume.Server != nil {
		detach, _, err := client.Volume.Detach(ctx, volume)
		if err != nil {
			return err
		}
		if err := client.Action.WaitFor(ctx, detach); err != nil {
			return err
		}
	}
	_, err = client.Volume.Delete(ctx, volume)
	return err
}
