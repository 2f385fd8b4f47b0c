package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/timing"
)

const (
	fieldManager = "slipway"
	pageSize     = "500"
)

var (
	nodes      = corev1.SchemeGroupVersion.WithResource("nodes")
	pods       = corev1.SchemeGroupVersion.WithResource("pods")
	services   = corev1.SchemeGroupVersion.WithResource("services")
	secrets    = corev1.SchemeGroupVersion.WithResource("secrets")
	configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")
	volumes    = corev1.SchemeGroupVersion.WithResource("persistentvolumes")
	claims     = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	daemonSets = appsv1.SchemeGroupVersion.WithResource("daemonsets")
	budgets    = policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")
)

// list reads a resource in all namespaces, page by page.
// It decodes straight into T: the dynamic client's maps cost several times as much on a large cluster.
func list[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, fieldSelector string) ([]T, error) {
	root := "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	var items []T
	for next := ""; ; {
		request := c.discovery.RESTClient().Get().AbsPath(path.Join(root, resource.Group, resource.Version, resource.Resource)).Param("limit", pageSize)
		if fieldSelector != "" {
			request.Param("fieldSelector", fieldSelector)
		}
		if next != "" {
			request.Param("continue", next)
		}
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		result := request.Do(ctx)
		body, err := result.Raw()
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", resource.Resource, result.Error())
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, fmt.Errorf("list %s: %w", resource.Resource, err)
		}
		items = append(items, page.Items...)
		if next = page.Metadata.Continue; next == "" {
			return items, nil
		}
	}
}

func get[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace, name string) (*T, error) {
	object, err := c.objects.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}

type apiObject[T any] interface {
	*T
	metav1.Object
}

// edit patches in what change does to an object, and starts over when someone else wrote first.
func edit[T any, P apiObject[T]](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace, name string, change func(P)) error {
	var outcome error
	err := timing.Poll(ctx, c.timing.NodePoll, c.timing.Busy, func() error {
		if outcome = editOnce(ctx, c, resource, namespace, name, change); apierrors.IsConflict(outcome) {
			return outcome
		}
		return nil
	})
	if err != nil {
		return err
	}
	return outcome
}

func editOnce[T any, P apiObject[T]](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace, name string, change func(P)) error {
	found, err := get[T](ctx, c, resource, namespace, name)
	if err != nil {
		return err
	}
	object := P(found)
	// With the version in the patch, the API refuses it unless the object is still as read.
	version := object.GetResourceVersion()
	object.SetResourceVersion("")
	before, errBefore := json.Marshal(object)
	change(object)
	changed, errChanged := json.Marshal(object)
	object.SetResourceVersion(version)
	after, errAfter := json.Marshal(object)
	if err := errors.Join(errBefore, errChanged, errAfter); err != nil || string(before) == string(changed) {
		return err
	}
	patch, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return err
	}
	return c.patch(ctx, resource, namespace, name, patch)
}

func (c *Client) patch(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, patch []byte) error {
	_, err := c.objects.Resource(resource).Namespace(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return err
}

// remove deletes an object if it is there. Given a UID, it spares a successor of the same name.
func (c *Client) remove(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, uid types.UID) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	err := c.objects.Resource(resource).Namespace(namespace).Delete(ctx, name, options)
	if err == nil || apierrors.IsNotFound(err) || uid != "" && apierrors.IsConflict(err) {
		return nil
	}
	return fmt.Errorf("delete %s: %w", path.Join(resource.Resource, namespace, name), err)
}
