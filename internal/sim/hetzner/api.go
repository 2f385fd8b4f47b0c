// Package hetzner is a stateful, strict simulation of the Hetzner Cloud API.
package hetzner

import (
	"context"
	"errors"
	"net/http"
)

var errUnbuilt = errors.New("the simulated API is not built yet")

// API serves the Hetzner Cloud API under /v1.
type API struct{}

// New starts an API. Close it when done.
func New(Config) (*API, error) { return nil, errUnbuilt }

// Close stops all actions and load balancers, and waits for them.
func (a *API) Close() { panic(errUnbuilt) }

func (a *API) ServeHTTP(http.ResponseWriter, *http.Request) { panic(errUnbuilt) }

// NextBoot implements Cloud.
func (a *API) NextBoot(id int64) Boot { panic(errUnbuilt) }

// Admits implements Cloud.
func (a *API) Admits(Packet) bool { panic(errUnbuilt) }

// AddToken gives a project another token.
func (a *API) AddToken(project string, token Token) { panic(errUnbuilt) }

// RevokeToken makes a token invalid.
func (a *API) RevokeToken(secret string) { panic(errUnbuilt) }

// Inject adds a fault, which holds until remove is called.
func (a *API) Inject(Fault) (remove func(), err error) { panic(errUnbuilt) }

// FaultSyntax describes what ParseFault accepts, for a flag's help.
const FaultSyntax = ""

// ErrUnknownFault is ParseFault's error for a kind that is not one of the API's.
var ErrUnknownFault = errors.New("unknown kind of fault")

// ParseFault reads KIND:KEY=VALUE,..., such as
// "error:code=locked,method=POST,path=/servers,name=*-web-*,skip=1,times=2".
// The kinds are error, lost-reply, failed-action, no-stock and quota.
func ParseFault(string) (Fault, error) { return nil, errUnbuilt }

// Request is one request to the API.
type Request struct {
	Project string
	Method  string
	Path    string // without /v1 and the query
	Name    string // of the resource that it creates or addresses, if any
	Status  int    // zero before it has taken effect
}

// Hook sees a request, and holds it for as long as it runs. The context ends
// when the client goes away or the API closes.
type Hook func(ctx context.Context, request Request)

// Before runs hook before each request takes effect, until remove is called.
func (a *API) Before(hook Hook) (remove func()) { panic(errUnbuilt) }

// After runs hook between each request's effect and its answer, until remove is called.
func (a *API) After(hook Hook) (remove func()) { panic(errUnbuilt) }

// Requests returns every request so far.
func (a *API) Requests() []Request { panic(errUnbuilt) }

// Resource is one thing that exists in a project.
type Resource struct {
	Kind   string // as the API spells it: "server", "load_balancer", "primary_ip"
	ID     int64
	Name   string
	Labels map[string]string
}

// Inventory lists everything in a project, oldest first.
func (a *API) Inventory(project string) []Resource { panic(errUnbuilt) }

// Machines lists a project's servers, with what the API never returns, such as their user_data.
func (a *API) Machines(project string) []Machine { panic(errUnbuilt) }

// FindServer looks a server up by name in the token's project, as a cloud controller does.
func (a *API) FindServer(token, name string) (Machine, error) { panic(errUnbuilt) }

// FindNetwork returns the ID of the network with that ID or name in the token's project.
func (a *API) FindNetwork(token, idOrName string) (int64, error) { panic(errUnbuilt) }

func (ErrorReply) validate() error   { return errUnbuilt }
func (LostReply) validate() error    { return errUnbuilt }
func (FailedAction) validate() error { return errUnbuilt }
func (NoStock) validate() error      { return errUnbuilt }
func (Quota) validate() error        { return errUnbuilt }
