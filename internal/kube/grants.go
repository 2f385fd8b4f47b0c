package kube

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/state"
)

// grantLabel marks the bindings that slipway makes and removes.
const grantLabel = "slipway/grant"

var (
	clusterRoles    = rbacv1.SchemeGroupVersion.WithResource("clusterroles")
	clusterBindings = rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings")
)

// CheckRole refuses a ClusterRole that does not exist. Kubernetes would bind it, and grant nothing.
func (c *Client) CheckRole(ctx context.Context, role string) error {
	_, err := get[rbacv1.ClusterRole](ctx, c, clusterRoles, "", role)
	if apierrors.IsNotFound(err) {
		return fault.Permanentf("Choose view, edit, admin or cluster-admin, or create the role first.", "the cluster has no ClusterRole %q", role)
	}
	return err
}

// SetGrants makes slipway's bindings exactly those of the grants. What is taken away goes first.
func (c *Client) SetGrants(ctx context.Context, grants map[string]state.Grant) error {
	missing := map[string]string{}
	for user, grant := range grants {
		missing[grant.Subject(user)] = grant.Role
	}
	present, err := c.objects.Resource(clusterBindings).List(ctx, metav1.ListOptions{LabelSelector: grantLabel})
	if err != nil {
		return fmt.Errorf("list the ClusterRoleBindings: %w", err)
	}
	for _, binding := range present.Items {
		if _, wanted := missing[binding.GetName()]; wanted {
			delete(missing, binding.GetName())
		} else if err := c.remove(ctx, clusterBindings, "", binding.GetName(), ""); err != nil {
			return err
		}
	}
	var bindings []*unstructured.Unstructured
	for subject, role := range missing {
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&rbacv1.ClusterRoleBinding{
			APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding",
			Name: subject, Labels: map[string]string{grantLabel: "true"},
			Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: subject}},
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		})
		if err != nil {
			return err
		}
		bindings = append(bindings, &unstructured.Unstructured{Object: object})
	}
	return c.Apply(ctx, bindings)
}
