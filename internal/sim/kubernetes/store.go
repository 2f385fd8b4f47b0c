package kubernetes

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// A store holds a cluster's objects and every change to them. Stored objects
// are never modified: a change puts a copy. Its cluster's mutex guards it.
type store struct {
	objects map[*kind]map[types.NamespacedName]Object
	sorted  map[*kind][]Object // by namespace and name
	history []event            // the resource version of history[i] is i+1
	changed chan struct{}      // closed and replaced at every change
	// compacted is how much of the history a restore has left blank.
	compacted int
}

// An event is one change. Before is nil for a new object; for a deleted one,
// after is its last state.
type event struct {
	kind          *kind
	change        watch.EventType
	before, after Object
}

func newStore() *store {
	s := &store{objects: map[*kind]map[types.NamespacedName]Object{}, sorted: map[*kind][]Object{}, changed: make(chan struct{})}
	for _, k := range kinds {
		s.objects[k] = map[types.NamespacedName]Object{}
	}
	return s
}

func keyOf(object Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (s *store) revision() int { return len(s.history) }

// list returns the objects of a kind, sorted by namespace and name.
func (s *store) list(k *kind) []Object { return slices.Clone(s.sorted[k]) }

func (s *store) position(object Object) int {
	i, _ := slices.BinarySearchFunc(s.sorted[kindOf(object)], object, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return i
}

// put adds or replaces an object, which now belongs to the store. A write that
// changes nothing makes no new version.
func (s *store) put(object Object) {
	k := kindOf(object)
	object.GetObjectKind().SetGroupVersionKind(k.gvk())
	old, change := s.objects[k][keyOf(object)], watch.Modified
	if old == nil {
		change = watch.Added
		object.SetUID(newUID())
		object.SetCreationTimestamp(metav1.Now())
		s.sorted[k] = slices.Insert(s.sorted[k], s.position(object), object)
	} else {
		object.SetUID(old.GetUID())
		object.SetCreationTimestamp(old.GetCreationTimestamp())
		object.SetResourceVersion(old.GetResourceVersion())
		if equality.Semantic.DeepEqual(old, object) {
			return
		}
		s.sorted[k][s.position(object)] = object
	}
	s.objects[k][keyOf(object)] = object
	s.record(event{k, change, old, object})
}

// remove deletes an object, if it exists.
func (s *store) remove(object Object) {
	k := kindOf(object)
	if old := s.objects[k][keyOf(object)]; old != nil {
		delete(s.objects[k], keyOf(object))
		i := s.position(old)
		s.sorted[k] = slices.Delete(s.sorted[k], i, i+1)
		s.record(event{k, watch.Deleted, old, clone(old)})
	}
}

func (s *store) record(e event) {
	e.after.SetResourceVersion(strconv.Itoa(s.revision() + 1))
	s.history = append(s.history, e)
	close(s.changed)
	s.changed = make(chan struct{})
}

func get[T Object](s *store, namespace, name string) (object T, ok bool) {
	object, ok = s.objects[kindOf(object)][types.NamespacedName{Namespace: namespace, Name: name}].(T)
	return object, ok
}

func list[T Object](s *store) []T {
	sorted := s.sorted[kindOf(*new(T))]
	objects := make([]T, len(sorted))
	for i, object := range sorted {
		objects[i] = object.(T)
	}
	return objects
}

// byOwner groups the objects of a kind by the UID of their controller.
func byOwner[T Object](s *store) map[types.UID][]T {
	owned := map[types.UID][]T{}
	for _, object := range list[T](s) {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			owned[owner.UID] = append(owned[owner.UID], object)
		}
	}
	return owned
}

// update changes the current version of an object, unless it is gone or another
// has taken its name.
func update[T Object](s *store, object T, change func(T)) {
	if current, ok := get[T](s, object.GetNamespace(), object.GetName()); ok && current.GetUID() == object.GetUID() {
		current = clone(current)
		change(current)
		s.put(current)
	}
}

func clone[T Object](object T) T { return object.DeepCopyObject().(T) }

func newUID() types.UID {
	var b [16]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
}
