package kubernetes

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// strictDecoder reads JSON, YAML and protobuf, and refuses unknown fields.
var strictDecoder = serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()

var typeConverter = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(scheme.Scheme)
})

// A target is what a request's path names: a collection if it has no name.
type target struct {
	kind *kind
	types.NamespacedName
	subresource string
}

func (t target) notFound() error {
	return apierrors.NewNotFound(t.kind.resource.GroupResource(), t.Name)
}

func decode(body []byte) (Object, error) {
	object, gvk, err := strictDecoder.Decode(body, nil, nil)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if kindOf(object) == nil {
		return nil, notModelled(gvk.Kind)
	}
	return object.(Object), nil
}

// decode reads a request's object, which must agree with the path.
func (t target) decode(body []byte) (Object, error) {
	object, err := decode(body)
	if err != nil {
		return nil, err
	}
	mismatch := ""
	switch {
	case kindOf(object) != t.kind:
		mismatch = "kind"
	case t.Name != "" && object.GetName() != t.Name:
		mismatch = "name"
	case t.kind.namespaced && object.GetNamespace() != "" && object.GetNamespace() != t.Namespace:
		mismatch = "namespace"
	default:
		object.SetNamespace(t.Namespace)
		return object, nil
	}
	return nil, apierrors.NewBadRequest(fmt.Sprintf("the %s of the object does not match the one on the URL", mismatch))
}

// decodeIntent checks an applied document like any object, and returns only
// the fields that it sets.
func (t target) decodeIntent(body []byte) (*unstructured.Unstructured, error) {
	body, err := yaml.YAMLToJSONStrict(body)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if _, err := t.decode(body); err != nil {
		return nil, err
	}
	intent := &unstructured.Unstructured{}
	return intent, intent.UnmarshalJSON(body)
}

// fieldManager is the real API server's implementation of server-side apply.
func (k *kind) fieldManager() (*managedfields.FieldManager, error) {
	s := scheme.Scheme
	return managedfields.NewDefaultFieldManager(typeConverter(), s, s, s, k.gvk(), k.resource.GroupVersion(), "", nil)
}

func (c *Cluster) create(t target, body []byte, manager string) (Object, error) {
	object, err := t.decode(body)
	if err != nil {
		return nil, err
	}
	if object.GetResourceVersion() != "" {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	if object.GetName() == "" && object.GetGenerateName() != "" {
		object.SetName(object.GetGenerateName() + randomSuffix())
	}
	fields, err := t.kind.fieldManager()
	if err != nil {
		return nil, err
	}
	object = fields.UpdateNoErrors(t.kind.newObject(), object, manager).(Object)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store.objects[t.kind][keyOf(object)] != nil {
		return nil, apierrors.NewAlreadyExists(t.kind.resource.GroupResource(), object.GetName())
	}
	return object, c.writeLocked(object, nil)
}

func (c *Cluster) apply(t target, body []byte, manager string, force bool) (object Object, created bool, err error) {
	intent, err := t.decodeIntent(body)
	if err != nil {
		return nil, false, err
	}
	fields, err := t.kind.fieldManager()
	if err != nil {
		return nil, false, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	old, live := c.store.objects[t.kind][t.NamespacedName], t.kind.newObject()
	if old != nil {
		live = clone(old)
	}
	merged, err := fields.Apply(live, intent, manager, force)
	if err != nil {
		return nil, false, err
	}
	object = merged.(Object)
	object.SetNamespace(t.Namespace)
	return object, old == nil, c.writeLocked(object, old)
}

// writeLocked defaults, validates and stores a user's object. Old is nil for a new one.
func (c *Cluster) writeLocked(object, old Object) error {
	if namespace := object.GetNamespace(); namespace != "" {
		if _, ok := get[*corev1.Namespace](c.store, "", namespace); !ok {
			return apierrors.NewNotFound(corev1.Resource("namespaces"), namespace)
		}
	}
	object.SetDeletionTimestamp(nil)
	object.SetDeletionGracePeriodSeconds(nil)
	if old != nil {
		if err := checkPreconditions(old, object.GetUID(), object.GetResourceVersion()); err != nil {
			return err
		}
		object.SetGeneration(old.GetGeneration())
		object.SetDeletionTimestamp(old.GetDeletionTimestamp())
		object.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	}
	keepStatus(object, old)
	c.defaultLocked(object)
	defaultBinding(object)
	if problems := validate(object, old); len(problems) > 0 {
		return apierrors.NewInvalid(kindOf(object).gvk().GroupKind(), object.GetName(), problems)
	}
	countGeneration(object, old)
	c.store.put(object)
	c.removeIfReleasedLocked(object)
	c.wake()
	return nil
}

// checkPreconditions refuses a change that was meant for another object of the
// same name, or for an earlier version. An empty value asks for nothing.
func checkPreconditions(stored Object, uid types.UID, version string) error {
	var cause error
	switch {
	case uid != "" && uid != stored.GetUID():
		cause = fmt.Errorf("precondition failed: UID in precondition: %s, UID in object meta: %s", uid, stored.GetUID())
	case version != "" && version != stored.GetResourceVersion():
		cause = errors.New("the object has been modified; please apply your changes to the latest version and try again")
	default:
		return nil
	}
	return apierrors.NewConflict(kindOf(stored).resource.GroupResource(), stored.GetName(), cause)
}

func randomSuffix() string { return rand.String(8) }

// keepStatus discards a user's status, which only controllers write.
func keepStatus(object, old Object) {
	status := part(object, "Status")
	if !status.IsValid() {
		return
	}
	if old == nil {
		status.Set(reflect.Zero(status.Type()))
	} else {
		status.Set(part(clone(old), "Status"))
	}
}

func countGeneration(object, old Object) {
	switch spec := part(object, "Spec"); {
	case !spec.IsValid():
	case old == nil:
		object.SetGeneration(1)
	case !equality.Semantic.DeepEqual(spec.Interface(), part(old, "Spec").Interface()):
		object.SetGeneration(old.GetGeneration() + 1)
	}
}
