package kubernetes

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// resourcePath captures the group's path, a namespace, the plural, a name and a subresource.
var resourcePath = regexp.MustCompile(`^(/api/[^/]+|/apis/[^/]+/[^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+)(?:/([^/]+))?)?$`)

func parseTarget(path string) (target, error) {
	parts := resourcePath.FindStringSubmatch(path)
	if parts == nil {
		return target{}, errNoSuchPath
	}
	t := target{Namespace: parts[2], Name: parts[4], subresource: parts[5]}
	t.kind = findKind(func(k *kind) bool {
		return k.resource.Resource == parts[3] && pathOf(k.resource.GroupVersion()) == parts[1]
	})
	switch {
	case t.kind == nil,
		!t.kind.namespaced && t.Namespace != "",
		t.kind.namespaced && t.Namespace == "" && t.Name != "":
		return target{}, errNoSuchPath
	}
	return t, nil
}

func verbOf(r *http.Request, t target) string {
	switch named := t.Name != ""; {
	case r.Method == http.MethodGet && named:
		return "get"
	case r.Method == http.MethodGet && isSet(r, "watch"):
		return "watch"
	case r.Method == http.MethodGet:
		return "list"
	case r.Method == http.MethodPost && (!named || t.subresource != ""):
		return "create"
	case r.Method == http.MethodPut && named:
		return "update"
	case r.Method == http.MethodPatch && named:
		return "patch"
	case r.Method == http.MethodDelete && named:
		return "delete"
	}
	return r.Method
}

func isSet(r *http.Request, flag string) bool {
	return slices.Contains([]string{"true", "1"}, r.URL.Query().Get(flag))
}

func (c *Cluster) serveResource(w http.ResponseWriter, r *http.Request) error {
	t, err := parseTarget(r.URL.Path)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	switch verb := verbOf(r, t); {
	case t.kind.resource.Resource == "pods" && t.subresource == "eviction" && r.Method == http.MethodPost:
		return c.serveEviction(w, r, t, body)
	case t.subresource != "" || !slices.Contains(t.kind.verbs, verb):
		return notModelled(fmt.Sprintf("%s on %s", verb, r.URL.Path))
	case r.URL.Query().Has("dryRun"):
		return notModelled("dry runs")
	case verb == "get":
		return c.serveGet(w, r, t)
	case verb == "list":
		return c.serveList(w, r, t)
	case verb == "watch":
		return c.serveWatch(w, r, t)
	default:
		return c.serveWrite(w, r, t, body)
	}
}

func (c *Cluster) serveGet(w http.ResponseWriter, r *http.Request, t target) error {
	c.mu.Lock()
	object := c.store.objects[t.kind][t.NamespacedName]
	c.mu.Unlock()
	switch {
	case object == nil:
		return t.notFound()
	case wantsTable(r, t.kind):
		writeJSON(w, http.StatusOK, tableOf(t.kind, []Object{object}, metav1.ListMeta{}))
	default:
		writeJSON(w, http.StatusOK, object)
	}
	return nil
}

func (c *Cluster) serveWrite(w http.ResponseWriter, r *http.Request, t target, body []byte) (err error) {
	client, _, _ := strings.Cut(r.UserAgent(), "/")
	manager := r.URL.Query().Get("fieldManager")
	patchType := types.PatchType(r.Header.Get("Content-Type"))
	var object Object
	created := r.Method == http.MethodPost
	switch {
	case created:
		object, err = c.create(t, body, cmp.Or(manager, client))
	case r.Method == http.MethodDelete:
		object, err = c.delete(t, r.URL.Query(), body)
	case r.Method == http.MethodPut:
		object, err = c.replace(t, body, cmp.Or(manager, client))
	case patchType != types.ApplyYAMLPatchType:
		object, err = c.patch(t, patchType, body, cmp.Or(manager, client))
	case manager == "":
		missing := field.Required(field.NewPath("fieldManager"), "is required for apply patch")
		err = apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "PatchOptions"}, "", field.ErrorList{missing})
	default:
		object, created, err = c.apply(t, body, manager, isSet(r, "force"))
	}
	if err != nil {
		return err
	}
	code := http.StatusOK
	if created {
		code = http.StatusCreated
	}
	writeJSON(w, code, object)
	return nil
}
