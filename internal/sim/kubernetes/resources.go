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

// resourcePath captures the group's path, a namespace, the plural, and a name.
var resourcePath = regexp.MustCompile(`^(/api/[^/]+|/apis/[^/]+/[^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?$`)

func parseTarget(path string) (target, error) {
	parts := resourcePath.FindStringSubmatch(path)
	if parts == nil {
		return target{}, errNoSuchPath
	}
	t := target{NamespacedName: types.NamespacedName{Namespace: parts[2], Name: parts[4]}}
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
	case r.Method == http.MethodPost && !named:
		return "create"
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
	switch verb := verbOf(r, t); {
	case !slices.Contains(t.kind.verbs, verb):
		return notModelled(fmt.Sprintf("%s on %s", verb, r.URL.Path))
	case r.URL.Query().Has("dryRun"):
		return notModelled("dry runs")
	case verb == "get":
		return c.serveGet(w, r, t)
	case verb == "list":
		return c.serveList(w, r, t)
	case verb == "watch":
		return c.serveWatch(w, r, t)
	case verb == "create":
		return c.serveCreate(w, r, t)
	case verb == "patch":
		return c.serveApply(w, r, t)
	default:
		return c.serveDelete(w, t)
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

func (c *Cluster) serveCreate(w http.ResponseWriter, r *http.Request, t target) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	client, _, _ := strings.Cut(r.UserAgent(), "/")
	object, err := c.create(t, body, cmp.Or(r.URL.Query().Get("fieldManager"), client))
	if err == nil {
		writeJSON(w, http.StatusCreated, object)
	}
	return err
}

func (c *Cluster) serveApply(w http.ResponseWriter, r *http.Request, t target) error {
	if contentType := r.Header.Get("Content-Type"); contentType != string(types.ApplyYAMLPatchType) {
		return notModelled("patches of type " + contentType)
	}
	manager := r.URL.Query().Get("fieldManager")
	if manager == "" {
		missing := field.Required(field.NewPath("fieldManager"), "is required for apply patch")
		return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "PatchOptions"}, "", field.ErrorList{missing})
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	object, created, err := c.apply(t, body, manager, isSet(r, "force"))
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

func (c *Cluster) serveDelete(w http.ResponseWriter, t target) error {
	object, err := c.delete(t)
	if err == nil {
		writeJSON(w, http.StatusOK, object)
	}
	return err
}
