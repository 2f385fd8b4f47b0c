package kubernetes

import (
	"encoding/json"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

func (c *Cluster) replace(t target, body []byte, manager string) (Object, error) {
	return c.modify(t, manager, func(Object) ([]byte, error) { return body, nil })
}

func (c *Cluster) patch(t target, patchType types.PatchType, body []byte, manager string) (Object, error) {
	return c.modify(t, manager, func(old Object) ([]byte, error) {
		document, err := json.Marshal(old)
		if err != nil {
			return nil, err
		}
		switch patchType {
		case types.JSONPatchType:
			return applyJSONPatch(document, body)
		case types.MergePatchType:
			document, err = jsonpatch.MergePatch(document, body)
		case types.StrategicMergePatchType:
			document, err = strategicpatch.StrategicMergePatch(document, body, old)
		default:
			return nil, statusError(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
				"the body of the request was in an unknown format: "+string(patchType))
		}
		if err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		return document, nil
	})
}

// applyJSONPatch tells a patch that cannot be read from one that does not fit, as a failed test.
func applyJSONPatch(document, body []byte) ([]byte, error) {
	patch, err := jsonpatch.DecodePatch(body)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if document, err = patch.Apply(document); err != nil {
		return nil, statusError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "the server rejected our request due to an error in our request")
	}
	return document, nil
}

// modify replaces an existing object by the document that is made from it.
func (c *Cluster) modify(t target, manager string, edit func(old Object) ([]byte, error)) (Object, error) {
	fields, err := t.kind.fieldManager()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.store.objects[t.kind][t.NamespacedName]
	if old == nil {
		return nil, t.notFound()
	}
	document, err := edit(old)
	if err != nil {
		return nil, err
	}
	object, err := t.decode(document)
	if err != nil {
		return nil, err
	}
	object = fields.UpdateNoErrors(clone(old), object, manager).(Object)
	return object, c.writeLocked(object, old)
}
