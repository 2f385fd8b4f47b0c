// Package addons builds one kustomization from the cluster file and the upstream manifests.
package addons

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/state"
)

// Addon is a manifest in the catalog, and how it is fitted to a cluster.
type Addon struct {
	// Name is its name in the catalog.
	Name    string
	patches func(state.Cluster) []types.Patch
}

// DNS comes with every distribution. A cluster is not finished without it.
var DNS = kube.Workload{Kind: "Deployment", Namespace: "kube-system", Name: "coredns"}

// For returns a cluster's addons, in the order in which they go in.
func For(c state.Cluster, traits distro.Traits) []Addon {
	var addons []Addon
	if !traits.BundlesFlannel {
		addons = append(addons, flannel)
	}
	addons = append(addons, cloudController)
	if c.Spec.Addons.CSI.Enabled {
		addons = append(addons, csi)
	}
	if c.Spec.HasKured() {
		addons = append(addons, kured)
	}
	return addons
}

// Describe returns what the record keeps of a cluster's addons.
func Describe(c state.Cluster, addons []Addon) state.Addons {
	var described state.Addons
	digest := sha256.New()
	for _, addon := range addons {
		described.Names = append(described.Names, addon.Name)
		digest.Write(document(c.Pins.Addons[addon.Name]))
		digest.Write(document(addon.patches(c)))
	}
	described.Digest = hex.EncodeToString(digest.Sum(nil))
	return described
}

// Dropped returns the addons that are in the cluster and no longer wanted.
func Dropped(c state.Cluster, wanted []Addon) []Addon {
	return slices.DeleteFunc([]Addon{csi, kured}, func(addon Addon) bool {
		isIt := func(other Addon) bool { return other.Name == addon.Name }
		return !slices.Contains(c.Addons.Names, addon.Name) || slices.ContainsFunc(wanted, isIt)
	})
}

// kustomizing guards the schema that kustomize keeps in a global.
var kustomizing sync.Mutex

// Render returns the objects to apply. The manifests are keyed by addon.
func Render(c state.Cluster, addons []Addon, manifests map[string][]byte, token string) ([]*unstructured.Unstructured, error) {
	const secretFile = "secret.yaml"
	files := map[string][]byte{secretFile: document(hetznerSecret(c, token))}
	kustomization := types.Kustomization{Resources: []string{secretFile}}
	for _, addon := range addons {
		files[addon.Name+".yaml"] = manifests[addon.Name]
		kustomization.Resources = append(kustomization.Resources, addon.Name+".yaml")
		kustomization.Patches = append(kustomization.Patches, addon.patches(c)...)
	}
	files["kustomization.yaml"] = document(kustomization)
	objects, err := kustomize(files)
	if err != nil {
		return nil, fault.Permanentf("The catalog names a manifest that this release cannot patch. Use the built-in catalog's version.", "build the addons: %w", err)
	}
	return objects, nil
}

func kustomize(files map[string][]byte) ([]*unstructured.Unstructured, error) {
	folder := filesys.MakeFsInMemory()
	for name, content := range files {
		if err := folder.WriteFile("/"+name, content); err != nil {
			return nil, err
		}
	}
	kustomizing.Lock()
	defer kustomizing.Unlock()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(folder, "/")
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, resource := range built.Resources() {
		object := &unstructured.Unstructured{}
		text, err := resource.MarshalJSON()
		if err == nil {
			err = object.UnmarshalJSON(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", resource.CurId(), err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// restartWithSecret rolls a workload when hetznerSecret changes, since its pods read that only as they start.
func restartWithSecret(c state.Cluster, w kube.Workload) types.Patch {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %d", c.Settings.Token, c.Infra.NetworkID))
	return annotatePods(w, "slipway/secret", hex.EncodeToString(digest[:8]))
}

// hetznerSecret is what the cloud controller and the CSI driver both read.
func hetznerSecret(c state.Cluster, token string) corev1.Secret {
	return corev1.Secret{
		APIVersion: "v1", Kind: "Secret",
		Namespace: "kube-system", Name: "hcloud",
		Data: map[string][]byte{"token": []byte(token), "network": []byte(strconv.FormatInt(c.Infra.NetworkID, 10))},
	}
}

// document writes JSON: YAML in which no text can be mistaken for anything else.
func document[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // The values are structs of strings.
	}
	return text
}
