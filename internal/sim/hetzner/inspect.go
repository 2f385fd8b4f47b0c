package hetzner

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// Request is one request to the API.
type Request struct {
	Project string // empty for an unknown token
	Method  string
	Path    string // without /v1 and the query
	Name    string // of the resource that it creates, addresses or looks up, if any
	Status  int    // zero before it has taken effect
}

// Hook sees a request, and holds it for as long as it runs. The context ends
// when the client goes away or the API closes. A request that was held before
// its effect still has it, even if the client has gone.
type Hook func(ctx context.Context, request Request)

// Before runs hook before each request takes effect, until remove is called.
func (a *API) Before(hook Hook) (remove func()) { return enlist(a, &a.before, &hook) }

// After runs hook between each request's effect and its answer, until remove is called.
func (a *API) After(hook Hook) (remove func()) { return enlist(a, &a.after, &hook) }

func (a *API) runHooks(ctx context.Context, list *[]*Hook, request Request) {
	a.mu.Lock()
	hooks := *list
	a.mu.Unlock()
	for _, hook := range hooks {
		(*hook)(ctx, request)
	}
}

// Requests returns every request so far, refused ones included.
func (a *API) Requests() []Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.requests)
}

// Resource is one thing that exists in a project.
type Resource struct {
	Kind   string // as the API spells it: "server", "load_balancer", "primary_ip"
	ID     int64
	Name   string
	Labels map[string]string
}

// Inventory lists everything in a project, oldest first. What is being deleted
// counts until its action ends.
func (a *API) Inventory(project string) []Resource {
	a.mu.Lock()
	defer a.mu.Unlock()
	return each(a.projectLocked(project).resources, func(r resource) Resource {
		return Resource{Kind: r.kind(), ID: idOf(r), Name: r.base().name, Labels: maps.Clone(r.base().labels)}
	})
}

// Machines lists a project's servers, with what the API never returns, such as their user_data.
func (a *API) Machines(project string) []Machine {
	a.mu.Lock()
	defer a.mu.Unlock()
	return each(listed[*server](a.projectLocked(project)), (*server).machine)
}

// FindServer looks a server up by name in the token's project, as a cloud controller does.
func (a *API) FindServer(token, name string) (Machine, error) {
	return findWithToken(a, token, schema.IDOrName{Name: name}, (*server).machine)
}

// FindNetwork returns the ID of the network with that ID or name in the token's project.
func (a *API) FindNetwork(token, idOrName string) (int64, error) {
	return findWithToken(a, token, reference(idOrName), idOf[*network])
}

func findWithToken[T resource, V any](a *API, token string, ref schema.IDOrName, view func(T) V) (none V, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	granted, err := a.authenticateLocked(token)
	if err != nil {
		return none, err
	}
	found, err := byReference[T](granted.project, ref)
	if err != nil {
		return none, err
	}
	return view(found), nil
}

func reference(idOrName string) schema.IDOrName {
	if id, err := strconv.ParseInt(idOrName, 10, 64); err == nil {
		return schema.IDOrName{ID: id}
	}
	return schema.IDOrName{Name: idOrName}
}

func refersTo(ref schema.IDOrName, id int64, name string) bool {
	return ref.ID == id || ref.ID == 0 && ref.Name == name
}

func describe(ref schema.IDOrName) string {
	if ref.Name != "" {
		return strconv.Quote(ref.Name)
	}
	return strconv.FormatInt(ref.ID, 10)
}
