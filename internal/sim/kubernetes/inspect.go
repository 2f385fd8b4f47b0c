package kubernetes

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Get returns a copy of an object, as in Get[*corev1.Secret](c, "kube-system", "hcloud").
// Like the other functions for tests, it needs no running API server.
func Get[T Object](c *Cluster, namespace, name string) (object T, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if object, ok = get[T](c.store, namespace, name); ok {
		object = clone(object)
	}
	return object, ok
}

// List returns copies of all objects of a kind, as in List[*corev1.Node](c).
func List[T Object](c *Cluster) []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	objects := list[T](c.store)
	for i, object := range objects {
		objects[i] = clone(object)
	}
	return objects
}

// ReadyNodes returns the names of the nodes that are Ready and that a cloud
// controller has initialised.
func (c *Cluster) ReadyNodes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var names []string
	for _, node := range c.nodesLocked() {
		if isReady(node) && node.Spec.ProviderID != "" && !slices.ContainsFunc(node.Spec.Taints, isUninitializedTaint) {
			names = append(names, node.Name)
		}
	}
	return names
}

// Apply applies YAML documents as a user of the cluster would. Each names its
// own namespace.
func (c *Cluster) Apply(manifests string) error {
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		var document runtime.RawExtension
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := c.applyDocument(document.Raw); err != nil {
			return err
		}
	}
}

func (c *Cluster) applyDocument(document []byte) error {
	object, err := decode(document)
	if err != nil {
		return err
	}
	_, _, err = c.apply(target{kind: kindOf(object), NamespacedName: keyOf(object)}, document, "kubectl", true)
	if err != nil {
		return fmt.Errorf("apply %s: %w", object.GetName(), err)
	}
	return nil
}
