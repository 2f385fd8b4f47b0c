package kubernetes

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// A filter picks the objects that a list or watch asks for.
type filter struct {
	target
	labels labels.Selector
	fields fields.Selector
}

func parseFilter(r *http.Request, t target) (f filter, err error) {
	f.target = t
	if f.labels, err = labels.Parse(r.URL.Query().Get("labelSelector")); err != nil {
		return f, apierrors.NewBadRequest(err.Error())
	}
	if f.fields, err = fields.ParseSelector(r.URL.Query().Get("fieldSelector")); err != nil {
		return f, apierrors.NewBadRequest(err.Error())
	}
	for _, requirement := range f.fields.Requirements() {
		if !fieldsOf(t.kind.newObject()).Has(requirement.Field) {
			return f, apierrors.NewBadRequest("field label not supported: " + requirement.Field)
		}
	}
	return f, nil
}

func fieldsOf(object Object) fields.Set {
	set := fields.Set{"metadata.name": object.GetName(), "metadata.namespace": object.GetNamespace()}
	switch o := object.(type) {
	case *corev1.Pod:
		set["spec.nodeName"], set["status.phase"] = o.Spec.NodeName, string(o.Status.Phase)
	case *corev1.Node:
		set["spec.unschedulable"] = strconv.FormatBool(o.Spec.Unschedulable)
	case *corev1.Secret:
		set["type"] = string(o.Type)
	case *corev1.Service:
		set["spec.type"] = string(o.Spec.Type)
	}
	return set
}

func (f filter) matches(object Object) bool {
	return object != nil &&
		(f.Namespace == "" || object.GetNamespace() == f.Namespace) &&
		f.labels.Matches(labels.Set(object.GetLabels())) &&
		f.fields.Matches(fieldsOf(object))
}

// snapshot returns the matching objects and the revision that they are from.
func (c *Cluster) snapshot(f filter) ([]Object, int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(c.store.list(f.kind), func(object Object) bool { return !f.matches(object) }), c.store.revision()
}

type objectList struct {
	metav1.TypeMeta
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []Object        `json:"items"`
}

// serveList always answers in one page, which a server is free to do.
func (c *Cluster) serveList(w http.ResponseWriter, r *http.Request, t target) error {
	f, err := parseFilter(r, t)
	if err != nil {
		return err
	}
	objects, revision := c.snapshot(f)
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(revision)}
	if wantsTable(r, t.kind) {
		writeJSON(w, http.StatusOK, tableOf(t.kind, objects, meta))
		return nil
	}
	listKind := metav1.TypeMeta{APIVersion: t.kind.resource.GroupVersion().String(), Kind: t.kind.gvk().Kind + "List"}
	writeJSON(w, http.StatusOK, objectList{listKind, meta, append([]Object{}, objects...)})
	return nil
}

type watchEvent struct {
	Type   watch.EventType `json:"type"`
	Object Object          `json:"object"`
}

func (c *Cluster) serveWatch(w http.ResponseWriter, r *http.Request, t target) error {
	f, err := parseFilter(r, t)
	if err != nil {
		return err
	}
	events, seen, err := c.beginWatch(r, f)
	if err != nil {
		return err
	}
	ctx := r.Context()
	if seconds, _ := strconv.Atoi(r.URL.Query().Get("timeoutSeconds")); seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		defer cancel()
	}
	w.Header().Set("Content-Type", "application/json")
	for ctx.Err() == nil {
		for _, event := range events {
			_ = json.NewEncoder(w).Encode(event) // A client that has gone ends ctx.
		}
		_ = http.NewResponseController(w).Flush()
		events, seen = c.nextEvents(ctx, f, seen)
	}
	return nil
}

// beginWatch returns a watch's first events, and the revision that it goes on from.
func (c *Cluster) beginWatch(r *http.Request, f filter) ([]watchEvent, int, error) {
	objects, revision := c.snapshot(f)
	from, streamsList := r.URL.Query().Get("resourceVersion"), isSet(r, "sendInitialEvents")
	if from != "" && from != "0" && !streamsList {
		seen, err := strconv.Atoi(from)
		if err != nil || seen < 0 || seen > revision {
			return nil, 0, apierrors.NewBadRequest("invalid resource version " + from)
		}
		return nil, seen, c.checkNotCompacted(seen)
	}
	var events []watchEvent
	for _, object := range objects {
		events = append(events, watchEvent{watch.Added, object})
	}
	if streamsList {
		end := f.kind.newObject()
		end.SetResourceVersion(strconv.Itoa(revision))
		end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		events = append(events, watchEvent{watch.Bookmark, end})
	}
	return events, revision, nil
}

func (c *Cluster) checkNotCompacted(revision int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if revision < c.store.compacted {
		return apierrors.NewResourceExpired("too old resource version: " + strconv.Itoa(revision))
	}
	return nil
}

// nextEvents waits for matching changes after a revision. It returns none once ctx ends.
func (c *Cluster) nextEvents(ctx context.Context, f filter, seen int) (events []watchEvent, revision int) {
	for {
		c.mu.Lock()
		// A restore shortens the history under a watch that has yet to notice its server's end.
		unseen, changed := c.store.history[min(seen, c.store.revision()):], c.store.changed
		c.mu.Unlock()
		seen += len(unseen)
		for _, e := range unseen {
			if change, ok := f.sees(e); ok {
				events = append(events, watchEvent{change, e.after})
			}
		}
		if len(events) > 0 {
			return events, seen
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, seen
		}
	}
}

// sees returns how a change looks through the filter: an object that stops
// matching is deleted, and one that starts to is added.
func (f filter) sees(e event) (watch.EventType, bool) {
	if e.kind != f.kind {
		return "", false
	}
	switch was, is := f.matches(e.before), e.change != watch.Deleted && f.matches(e.after); {
	case was && is:
		return watch.Modified, true
	case was:
		return watch.Deleted, true
	default:
		return watch.Added, is
	}
}
