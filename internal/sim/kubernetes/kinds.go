package kubernetes

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Object is a pointer to one of the API's types, such as *corev1.Node.
type Object interface {
	metav1.Object
	runtime.Object
}

// A kind is a type of object that the API serves.
type kind struct {
	resource   schema.GroupVersionResource
	goType     reflect.Type
	namespaced bool
	verbs      []string
	shortNames []string
}

const (
	namespaced  = true
	clusterWide = false
)

var (
	readVerbs = []string{"get", "list", "watch"}
	keepVerbs = slices.Concat(readVerbs, []string{"create", "update", "patch"})
	allVerbs  = slices.Concat(keepVerbs, []string{"delete"})
)

var kinds = []*kind{
	kindFor[corev1.ConfigMap](corev1.SchemeGroupVersion, "configmaps", namespaced, allVerbs, "cm"),
	kindFor[corev1.Namespace](corev1.SchemeGroupVersion, "namespaces", clusterWide, keepVerbs, "ns"),
	kindFor[corev1.Node](corev1.SchemeGroupVersion, "nodes", clusterWide, allVerbs, "no"),
	kindFor[corev1.PersistentVolume](corev1.SchemeGroupVersion, "persistentvolumes", clusterWide, allVerbs, "pv"),
	kindFor[corev1.PersistentVolumeClaim](corev1.SchemeGroupVersion, "persistentvolumeclaims", namespaced, allVerbs, "pvc"),
	kindFor[corev1.Pod](corev1.SchemeGroupVersion, "pods", namespaced, allVerbs, "po"),
	kindFor[corev1.Secret](corev1.SchemeGroupVersion, "secrets", namespaced, allVerbs),
	kindFor[corev1.Service](corev1.SchemeGroupVersion, "services", namespaced, allVerbs, "svc"),
	kindFor[corev1.ServiceAccount](corev1.SchemeGroupVersion, "serviceaccounts", namespaced, allVerbs, "sa"),
	kindFor[appsv1.DaemonSet](appsv1.SchemeGroupVersion, "daemonsets", namespaced, allVerbs, "ds"),
	kindFor[appsv1.Deployment](appsv1.SchemeGroupVersion, "deployments", namespaced, allVerbs, "deploy"),
	kindFor[appsv1.ReplicaSet](appsv1.SchemeGroupVersion, "replicasets", namespaced, readVerbs, "rs"),
	kindFor[policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "poddisruptionbudgets", namespaced, allVerbs, "pdb"),
	kindFor[rbacv1.ClusterRole](rbacv1.SchemeGroupVersion, "clusterroles", clusterWide, allVerbs),
	kindFor[rbacv1.ClusterRoleBinding](rbacv1.SchemeGroupVersion, "clusterrolebindings", clusterWide, allVerbs),
	kindFor[rbacv1.Role](rbacv1.SchemeGroupVersion, "roles", namespaced, allVerbs),
	kindFor[rbacv1.RoleBinding](rbacv1.SchemeGroupVersion, "rolebindings", namespaced, allVerbs),
	kindFor[storagev1.CSIDriver](storagev1.SchemeGroupVersion, "csidrivers", clusterWide, allVerbs),
	kindFor[storagev1.StorageClass](storagev1.SchemeGroupVersion, "storageclasses", clusterWide, allVerbs, "sc"),
}

func kindFor[T any](version schema.GroupVersion, plural string, namespaced bool, verbs []string, shortNames ...string) *kind {
	return &kind{version.WithResource(plural), reflect.TypeFor[T](), namespaced, verbs, shortNames}
}

// findKind returns the first kind that matches, or nil.
func findKind(matches func(*kind) bool) *kind {
	if i := slices.IndexFunc(kinds, matches); i >= 0 {
		return kinds[i]
	}
	return nil
}

// kindOf returns an object's kind, or nil if it is not served. The object may
// be a nil pointer.
func kindOf(object runtime.Object) *kind {
	goType := reflect.TypeOf(object).Elem()
	return findKind(func(k *kind) bool { return k.goType == goType })
}

func (k *kind) gvk() schema.GroupVersionKind {
	return k.resource.GroupVersion().WithKind(k.goType.Name())
}

func (k *kind) newObject() Object {
	object := reflect.New(k.goType).Interface().(Object)
	object.GetObjectKind().SetGroupVersionKind(k.gvk())
	return object
}

// part returns an object's Spec or Status, or the zero Value if it has none.
func part(object Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}
