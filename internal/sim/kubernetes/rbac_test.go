package kubernetes_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedrbacv1 "k8s.io/client-go/kubernetes/typed/rbac/v1"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func TestABindingGrantsItsRoleUntilItIsDeleted(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	colleague := w.client(&w.config.ClientCA, "guests")
	bind := func(role string) error {
		return w.cluster.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: guest, labels: {a: b}},
  roleRef: {kind: ClusterRole, name: ` + role + `}, subjects: [{kind: User, name: user}]}`)
	}
	bindings := typedrbacv1.NewForConfigOrDie(w.admin()).ClusterRoleBindings()
	for role, want := range map[string][4]bool{
		"view": {true, false, false, false}, "edit": {true, true, true, false}, "admin": {true, true, true, false},
		"cluster-admin": {true, true, true, true}, "missing": {},
	} {
		require.NoError(t, bind(role))
		allowed := func(method, path string) bool {
			return w.status(colleague, method, "/api/v1/"+path) != http.StatusForbidden
		}
		require.Equal(t, want, [4]bool{
			allowed("GET", "pods"), allowed("GET", "secrets"), allowed("DELETE", "namespaces/default/pods/a"), allowed("GET", "nodes"),
		}, role)
		require.ErrorContains(t, bind("another"), "immutable")

		found, err := bindings.List(t.Context(), metav1.ListOptions{LabelSelector: "a=b"})
		require.NoError(t, err)
		require.Len(t, found.Items, 1)
		require.NoError(t, bindings.Delete(t.Context(), "guest", metav1.DeleteOptions{}))
		require.False(t, allowed("GET", "pods"))
	}
	require.Equal(t, http.StatusOK, w.status(colleague, "GET", "/apis/apps/v1"))
}
