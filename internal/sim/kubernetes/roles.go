package kubernetes

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	clusterRoleKind    = "ClusterRole"
	roleKind           = "Role"
	authenticatedGroup = "system:authenticated"
)

// builtInRoles are Kubernetes' own, cut down to the kinds that are served here. None but cluster-admin sees Nodes.
func builtInRoles() []Object {
	rule := func(verbs []string, group, resources string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{group}, Resources: strings.Fields(resources)}
	}
	workloads := func(verbs []string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{
			rule(readVerbs, "", "namespaces"),
			rule(verbs, "", "configmaps persistentvolumeclaims pods serviceaccounts services"),
			rule(verbs, "apps", "daemonsets deployments replicasets"),
			rule(verbs, "policy", "poddisruptionbudgets"),
		}
	}
	paths := func(verb string, urls ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{Verbs: []string{verb}, NonResourceURLs: urls}
	}
	edit := append(workloads(allVerbs), rule(allVerbs, "", "secrets"), rule([]string{"create"}, "", "pods/eviction"))
	return []Object{
		clusterRole("cluster-admin", rule([]string{"*"}, "*", "*"), paths("*", "*")),
		clusterRole("admin", append(slices.Clone(edit), rule(allVerbs, rbacv1.GroupName, "roles rolebindings"))...),
		clusterRole("edit", edit...),
		clusterRole("view", workloads(readVerbs)...),
		clusterRole("system:discovery", paths("get", "/api", "/api/*", "/apis", "/apis/*", "/openapi", "/openapi/*")),
		clusterRole("system:public-info-viewer", paths("get", append([]string{"/version"}, healthPaths...)...)),
		groupBinding("cluster-admin", "system:masters"),
		groupBinding("system:discovery", authenticatedGroup),
		groupBinding("system:public-info-viewer", authenticatedGroup, "system:unauthenticated"),
	}
}

func clusterRole(name string, rules ...rbacv1.PolicyRule) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{Name: name, Rules: rules}
}

func groupBinding(role string, groups ...string) *rbacv1.ClusterRoleBinding {
	binding := &rbacv1.ClusterRoleBinding{Name: role, RoleRef: rbacv1.RoleRef{Kind: clusterRoleKind, Name: role}}
	for _, group := range groups {
		binding.Subjects = append(binding.Subjects, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: group})
	}
	return binding
}

// bindingOf returns the parts of either kind of binding, and nil for other objects.
func bindingOf(object Object) (*rbacv1.RoleRef, []rbacv1.Subject) {
	switch o := object.(type) {
	case *rbacv1.ClusterRoleBinding:
		return &o.RoleRef, o.Subjects
	case *rbacv1.RoleBinding:
		return &o.RoleRef, o.Subjects
	}
	return nil, nil
}

// subjectGroups hold the API group of each kind of subject.
var subjectGroups = map[string]string{rbacv1.UserKind: rbacv1.GroupName, rbacv1.GroupKind: rbacv1.GroupName, rbacv1.ServiceAccountKind: ""}

func defaultBinding(object Object) {
	ref, subjects := bindingOf(object)
	if ref == nil {
		return
	}
	ref.APIGroup = cmp.Or(ref.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		subjects[i].APIGroup = cmp.Or(subject.APIGroup, subjectGroups[subject.Kind])
	}
}

func validateBinding(object, old Object) (problems field.ErrorList) {
	ref, subjects := bindingOf(object)
	if ref == nil {
		return nil
	}
	at := field.NewPath("roleRef")
	if ref.APIGroup != rbacv1.GroupName || ref.Name == "" || ref.Kind != clusterRoleKind && (ref.Kind != roleKind || object.GetNamespace() == "") {
		problems = append(problems, field.Invalid(at, ref, "must name a ClusterRole, or in a RoleBinding a Role"))
	}
	if was, _ := bindingOf(old); was != nil {
		problems = append(problems, validation.ValidateImmutableField(ref, was, at)...)
	}
	for i, subject := range subjects {
		if group, known := subjectGroups[subject.Kind]; !known || subject.APIGroup != group || subject.Name == "" {
			problems = append(problems, field.Invalid(field.NewPath("subjects").Index(i), subject, "must name a User, a Group or a ServiceAccount"))
		}
	}
	return problems
}
