package kubernetes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

func (c *Cluster) delete(t target, query url.Values, body []byte) (Object, error) {
	options, err := parseDeleteOptions(query, body)
	switch {
	case err != nil:
		return nil, apierrors.NewBadRequest(err.Error())
	case len(options.DryRun) > 0 || ptr.Deref(options.PropagationPolicy, "") == metav1.DeletePropagationOrphan:
		return nil, notModelled("dry runs and orphans")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	object, err := c.findToDeleteLocked(t, options)
	if err != nil {
		return nil, err
	}
	c.deleteLocked(object, options.GracePeriodSeconds)
	c.wake()
	return cmp.Or(c.store.objects[t.kind][t.NamespacedName], object), nil
}

// parseDeleteOptions reads JSON or protobuf, and the query only if there is no body.
func parseDeleteOptions(query url.Values, body []byte) (options *metav1.DeleteOptions, err error) {
	options = &metav1.DeleteOptions{}
	switch {
	case len(body) == 0:
		err = scheme.ParameterCodec.DecodeParameters(query, corev1.SchemeGroupVersion, options)
	case bytes.HasPrefix(body, []byte("{")):
		err = json.Unmarshal(body, options)
	default:
		_, _, err = strictDecoder.Decode(body, nil, options)
	}
	return options, err
}

func (c *Cluster) findToDeleteLocked(t target, options *metav1.DeleteOptions) (Object, error) {
	object := c.store.objects[t.kind][t.NamespacedName]
	if object == nil {
		return nil, t.notFound()
	}
	only := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	return object, checkPreconditions(object, ptr.Deref(only.UID, ""), ptr.Deref(only.ResourceVersion, ""))
}

// deleteLocked removes an object, or marks it if finalizers hold it or if it is
// a pod that its kubelet must stop. A second call can only shorten the grace.
func (c *Cluster) deleteLocked(object Object, graceSeconds *int64) {
	var grace int64
	if pod, ok := object.(*corev1.Pod); ok && pod.Spec.NodeName != "" && !hasEnded(pod) {
		grace = *cmp.Or(graceSeconds, pod.Spec.TerminationGracePeriodSeconds)
	}
	if earlier := object.GetDeletionGracePeriodSeconds(); earlier != nil && *earlier <= grace {
		return
	}
	object = clone(object)
	object.SetDeletionGracePeriodSeconds(&grace)
	object.SetDeletionTimestamp(new(metav1.NewTime(time.Now().Add(c.world.scaled(seconds(grace))))))
	if !c.removeIfReleasedLocked(object) {
		c.store.put(object)
	}
}

// removeIfReleasedLocked ends a deletion that nothing holds up any more.
func (c *Cluster) removeIfReleasedLocked(object Object) bool {
	if grace := object.GetDeletionGracePeriodSeconds(); grace == nil || *grace > 0 || len(object.GetFinalizers()) > 0 {
		return false
	}
	c.store.remove(object)
	delete(c.sandboxes, object.GetUID())
	delete(c.rollouts, object.GetUID())
	if _, isNode := object.(*corev1.Node); isNode {
		delete(c.kubelets, object.GetName())
		c.store.remove(passwordSecret(object.GetName()))
	}
	return true
}

// collectGarbage deletes the ReplicaSets and pods whose controller is gone.
// Owners of a kind that the API does not serve are taken to exist.
func (p *pass) collectGarbage() {
	for _, object := range slices.Concat(p.store.list(kindOf(&appsv1.ReplicaSet{})), p.store.list(kindOf(&corev1.Pod{}))) {
		ref := metav1.GetControllerOfNoCopy(object)
		if ref == nil {
			continue
		}
		k := findKind(func(k *kind) bool { return k.goType.Name() == ref.Kind })
		if k == nil || !k.namespaced {
			continue
		}
		owner := p.store.objects[k][types.NamespacedName{Namespace: object.GetNamespace(), Name: ref.Name}]
		if owner == nil || owner.GetUID() != ref.UID {
			p.deleteLocked(object, nil)
		}
	}
}

func seconds(count int64) time.Duration { return time.Duration(count) * time.Second }
