package hetzner

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

type project struct {
	api       *API
	name      string
	bucket    bucket
	resources []resource // oldest first
	actions   []*action
}

// resource is anything that a project owns.
type resource interface {
	base() *record
	// kind is the API's name for the type. It works on a nil pointer.
	kind() string
	// wire is the value that encodes as the API's JSON.
	wire() any
}

// record is what all resources have in common.
type record struct {
	project   *project
	id        int64
	name      string
	labels    map[string]string
	created   time.Time
	protected bool
	// busy counts the running actions, which lock the resource.
	busy int
	// deleting hides the resource, which still holds what it uses.
	deleting bool
}

func (r *record) base() *record { return r }

func kindOf[T resource]() string {
	var none T
	return none.kind()
}

func plural(kind string) string { return kind + "s" }

func idOf[T resource](r T) int64 { return r.base().id }

// held returns a project's resources of one type, those being deleted included.
func held[T resource](p *project) []T {
	var found []T
	for _, r := range p.resources {
		if typed, ok := r.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// everywhere is held, for all projects.
func everywhere[T resource](a *API) []T {
	var found []T
	for _, p := range a.projects {
		found = append(found, held[T](p)...)
	}
	return found
}

// listed returns the resources of one type that a client can see.
func listed[T resource](p *project) []T {
	return keep(held[T](p), func(r T) bool { return !r.base().deleting })
}

func lookUp[T resource](resources []T, id int64) (T, bool) {
	return first(resources, func(r T) bool { return idOf(r) == id })
}

func byID[T resource](p *project, id int64) (T, error) {
	return byReference[T](p, schema.IDOrName{ID: id})
}

func byReference[T resource](p *project, ref schema.IDOrName) (T, error) {
	found, ok := first(listed[T](p), func(r T) bool { return refersTo(ref, idOf(r), r.base().name) })
	if !ok {
		return found, refuse("not_found", "%s %s not found", kindOf[T](), describe(ref))
	}
	return found, nil
}

// newRecord checks what every create checks, the problems noted so far
// included. It changes nothing: add does.
func newRecord[T resource](c *call, name string, labels *map[string]string) (record, error) {
	r := record{name: name, labels: valueOr(labels, map[string]string{})}
	if err := checkRecord[T](c, r); err != nil {
		return record{}, err
	}
	return r, c.api.checkQuotaLocked(kindOf[T](), 1)
}

func checkRecord[T resource](c *call, r record) error {
	c.requireName(kindOf[T](), r.name)
	c.requireLabels(r.labels)
	if err := c.invalid(); err != nil {
		return err
	}
	if other, err := byReference[T](c.project, schema.IDOrName{Name: r.name}); err == nil && idOf(other) != r.id {
		return notUnique(kindOf[T](), "name")
	}
	return nil
}

var volumeName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9._-]{0,62}[a-zA-Z0-9])?$`)

func (c *call) requireName(kind, name string) {
	switch kind {
	case "server":
		c.require(isHostName(name), "name", "must be a valid host name (RFC 1123)")
	case "volume":
		c.require(volumeName.MatchString(name), "name", "must be up to 64 letters, digits, dashes, underscores and dots")
	default:
		fits := name != "" && utf8.RuneCountInString(name) <= 128 && name == strings.TrimSpace(name)
		c.require(fits, "name", "must be 1 to 128 characters, with no space at either end")
	}
}

func isHostName(name string) bool {
	return len(name) <= 253 && !slices.ContainsFunc(strings.Split(name, "."), func(label string) bool {
		return len(validation.IsDNS1123Label(strings.ToLower(label))) > 0
	})
}

func (p *project) add(r resource) {
	p.api.lastID++
	added := r.base()
	added.project, added.id, added.created = p, p.api.lastID, timestamp()
	p.resources = append(p.resources, r)
}

func (p *project) remove(r resource) { p.resources = without(p.resources, r) }

func timestamp() time.Time { return time.Now().UTC().Truncate(time.Second) }

func get[T resource](c *call) (reply, error) {
	r, err := byID[T](c.project, c.id)
	if err != nil {
		return reply{}, err
	}
	return ok(envelope{r.kind(): r.wire()})
}

type updateRequest struct {
	Name   string             `json:"name"`
	Labels *map[string]string `json:"labels"`
}

func update[T resource](c *call, request updateRequest) (reply, error) {
	r, err := byID[T](c.project, c.id)
	if err != nil {
		return reply{}, err
	}
	if r.base().busy > 0 && (r.kind() == "network" || r.kind() == "firewall") {
		return reply{}, refuse("conflict", "%s %d is being changed", r.kind(), idOf(r))
	}
	updated := *r.base()
	updated.name, updated.labels = cmp.Or(request.Name, updated.name), valueOr(request.Labels, updated.labels)
	if err := checkRecord[T](c, updated); err != nil {
		return reply{}, err
	}
	*r.base() = updated
	return get[T](c)
}

// noBody is the body of a request that takes none.
type noBody struct{}

// change hands the addressed resource to a handler, unless an action has it locked.
func change[T resource, B any](handle func(*call, T, B) (reply, error)) handler {
	return withBody(func(c *call, body B) (reply, error) {
		r, err := byID[T](c.project, c.id)
		if err != nil {
			return reply{}, err
		}
		if err := checkUnlocked(r); err != nil {
			return reply{}, err
		}
		return handle(c, r, body)
	})
}

func checkUnlocked(r resource) error {
	switch {
	case r.base().busy == 0:
		return nil
	case r.kind() == "network":
		return refuse("conflict", "network %d takes one change at a time", idOf(r))
	default:
		return refuse("locked", "%s %d is locked: an action is running", r.kind(), idOf(r))
	}
}

func checkUnprotected(r resource) error {
	if r.base().protected {
		return refuse("protected", "%s %d is protected from deletion", r.kind(), idOf(r))
	}
	return nil
}

// discard deletes a resource that goes at once, with no action.
func discard[T resource](c *call, r T, _ noBody) (reply, error) {
	if err := checkUnprotected(r); err != nil {
		return reply{}, err
	}
	c.remove(r)
	return reply{status: http.StatusNoContent}, nil
}

type protectRequest struct {
	Delete *bool `json:"delete"`
}

func protect[T resource](c *call, r T, request protectRequest) (reply, error) {
	return accepted(c.complete(job{command: "change_protection", subject: r, succeeded: func() {
		r.base().protected = valueOr(request.Delete, r.base().protected)
	}}))
}
