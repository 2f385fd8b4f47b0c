package kubernetes

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// A user is whom a request comes from.
type user struct {
	name   string
	groups []string
}

// identify reads a request's certificate. k3s, unlike kubeadm, turns anonymous requests off.
func (c *Cluster) identify(r *http.Request) (user, error) {
	certificates := r.TLS.PeerCertificates
	switch {
	case len(certificates) == 0 && c.config.Distribution == Kubeadm:
		return user{"system:anonymous", []string{"system:unauthenticated"}}, nil
	case len(certificates) == 0 || c.clientCA.verify(certificates[0], x509.ExtKeyUsageClientAuth, "") != nil:
		return user{}, errUnauthorized
	}
	subject := certificates[0].Subject
	return user{subject.CommonName, append(slices.Clone(subject.Organization), authenticatedGroup)}, nil
}

// authorize admits system:masters to everything, and others to what their bindings grant.
func (c *Cluster) authorize(r *http.Request) error {
	u, err := c.identify(r)
	if err != nil || slices.Contains(u.groups, "system:masters") {
		return err
	}
	t, err := parseTarget(r.URL.Path)
	if err != nil {
		if c.allows(u, "", rbacv1.PolicyRule{Verbs: []string{strings.ToLower(r.Method)}, NonResourceURLs: []string{r.URL.Path}}) {
			return nil
		}
		return forbidden("User %q cannot %s path %q", u.name, strings.ToLower(r.Method), r.URL.Path)
	}
	verb, group, resource := verbOf(r, t), t.kind.resource.Group, path.Join(t.kind.resource.Resource, t.subresource)
	wanted := rbacv1.PolicyRule{Verbs: []string{verb}, APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: strings.Fields(t.Name)}
	if !c.allows(u, t.Namespace, wanted) {
		return forbidden("User %q cannot %s resource %q in API group %q", u.name, verb, resource, group)
	}
	wanted.Verbs = []string{"bind", "escalate"}
	if group == rbacv1.GroupName && r.Method != http.MethodGet && r.Method != http.MethodDelete && !c.allows(u, t.Namespace, wanted) {
		return notModelled("the check that a user grants only what they hold")
	}
	return nil
}

func forbidden(format string, args ...any) error {
	return statusError(http.StatusForbidden, metav1.StatusReasonForbidden, "forbidden: "+fmt.Sprintf(format, args...))
}

func (c *Cluster) allows(u user, namespace string, wanted rbacv1.PolicyRule) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	var held []rbacv1.PolicyRule
	for _, binding := range list[*rbacv1.ClusterRoleBinding](c.store) {
		if slices.ContainsFunc(binding.Subjects, u.is) {
			held = append(held, c.rulesOfLocked(binding.RoleRef, "")...)
		}
	}
	for _, binding := range list[*rbacv1.RoleBinding](c.store) {
		if binding.Namespace == namespace && slices.ContainsFunc(binding.Subjects, u.is) {
			held = append(held, c.rulesOfLocked(binding.RoleRef, namespace)...)
		}
	}
	covered, _ := validation.Covers(held, []rbacv1.PolicyRule{wanted})
	return covered
}

func (u user) is(subject rbacv1.Subject) bool {
	return subject.Kind == rbacv1.UserKind && subject.Name == u.name || subject.Kind == rbacv1.GroupKind && slices.Contains(u.groups, subject.Name)
}

// rulesOfLocked grants nothing for a role that does not exist, which a binding may name.
func (c *Cluster) rulesOfLocked(ref rbacv1.RoleRef, namespace string) []rbacv1.PolicyRule {
	if role, ok := get[*rbacv1.ClusterRole](c.store, "", ref.Name); ok && ref.Kind == clusterRoleKind {
		return role.Rules
	}
	if role, ok := get[*rbacv1.Role](c.store, namespace, ref.Name); ok && ref.Kind == roleKind {
		return role.Rules
	}
	return nil
}
