package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Without returns the objects that are not among the others.
func Without(objects, others []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool {
		return slices.ContainsFunc(others, func(other *unstructured.Unstructured) bool {
			return o.GroupVersionKind().GroupKind() == other.GroupVersionKind().GroupKind() && o.GetNamespace() == other.GetNamespace() && o.GetName() == other.GetName()
		})
	})
}
