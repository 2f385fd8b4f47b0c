package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/restmapper"

	"github.com/slipway/slipway/internal/fault"
)

const restartAnnotation = "slipway/restart"

// Apply puts the objects in by server-side apply, in order.
func (c *Client) Apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	mapper, err := c.mapper()
	if err != nil {
		return err
	}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err == nil {
			_, err = c.objects.Resource(mapping.Resource).Namespace(object.GetNamespace()).
				Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		}
		switch {
		case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
			return fault.Permanentf("Use a Kubernetes version that the catalog's addons support.", "apply %s %s: %w", kind.Kind, object.GetName(), err)
		case err != nil:
			return fmt.Errorf("apply %s %s: %w", kind.Kind, object.GetName(), err)
		}
	}
	return nil
}

// Delete takes the objects out, last first. One that is gone, or whose kind is, counts as deleted.
func (c *Client) Delete(ctx context.Context, objects []*unstructured.Unstructured) error {
	mapper, err := c.mapper()
	if err != nil {
		return err
	}
	for _, object := range slices.Backward(objects) {
		mapping, err := mapper.RESTMapping(object.GroupVersionKind().GroupKind())
		if err == nil {
			err = c.remove(ctx, mapping.Resource, object.GetNamespace(), object.GetName(), "")
		}
		if err != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}

// Restart replaces the pods of those workloads that exist, once for each stamp.
func (c *Client) Restart(ctx context.Context, workloads []Workload, stamp string) error {
	quoted, err := json.Marshal(stamp)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%s}}}}}`, restartAnnotation, quoted)
	for _, w := range workloads {
		if err := c.patch(ctx, w.resource(), w.Namespace, w.Name, patch); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("restart %s: %w", w, err)
		}
	}
	return nil
}

func (c *Client) mapper() (meta.RESTMapper, error) {
	groups, err := restmapper.GetAPIGroupResources(c.discovery)
	if err != nil {
		return nil, fmt.Errorf("discover the API: %w", err)
	}
	return restmapper.NewDiscoveryRESTMapper(groups), nil
}
