package hetzner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Fault is something that goes wrong: an ErrorReply, LostReply, FailedAction, NoStock, Withdrawal or Quota.
type Fault interface {
	validate() error
}

// When picks the occasions on which a fault strikes. The zero When is always.
type When struct {
	// Name is a path.Match pattern for the name of the resource concerned.
	Name string
	// Skip lets that many occasions pass first.
	Skip int
	// Times is how often the fault strikes. Zero means for ever.
	Times int
}

// ErrorReply refuses requests, which then have no effect.
type ErrorReply struct {
	// Method is an HTTP method. Empty means any.
	Method string
	// Path is a path.Match pattern without /v1, such as "/servers/*/actions/poweron". Empty means any.
	Path string
	// Code is one of Hetzner's error codes, and decides the status.
	Code string
	When
}

// LostReply lets requests take effect, and then cuts the connection.
type LostReply struct {
	// Method and Path are as in ErrorReply.
	Method, Path string
	When
}

// FailedAction makes accepted actions end in an error, without their effect.
type FailedAction struct {
	// Command is the action's, such as "create_server" or "enable_rescue".
	Command string
	// Code is the action's error code. Empty means "action_failed".
	Code string
	When
}

// Quota caps what the account may hold, across all projects. Of several for one resource, the latest counts.
type Quota struct {
	// Resource is "servers", "cores", "primary_ips", "networks", "firewalls",
	// "placement_groups", "ssh_keys", "load_balancers", "volumes" or "certificates".
	Resource string
	Limit    int
}

// injected is a fault in force.
type injected struct {
	fault     Fault
	occasions int
}

// Inject adds a fault, which holds until remove is called. It refuses a fault that could never strike.
func (a *API) Inject(fault Fault) (remove func(), err error) {
	if err := fault.validate(); err != nil {
		return nil, err
	}
	return enlist(a, &a.faults, &injected{fault: fault}), nil
}

// strikes counts an occasion if the name matches, and reports whether the fault is due.
func (f *injected) strikes(when When, name string) bool {
	if !matches(when.Name, name) {
		return false
	}
	f.occasions++
	return f.occasions > when.Skip && (when.Times == 0 || f.occasions <= when.Skip+when.Times)
}

func (a *API) injectedErrorLocked(request Request) error {
	for _, f := range a.faults {
		if e, ok := f.fault.(ErrorReply); ok && request.is(e.Method, e.Path) && f.strikes(e.When, request.Name) {
			return refuse(e.Code, "injected fault: %s", e.Code)
		}
	}
	return nil
}

func (a *API) losesReplyLocked(request Request) bool {
	return slices.ContainsFunc(a.faults, func(f *injected) bool {
		lost, ok := f.fault.(LostReply)
		return ok && request.is(lost.Method, lost.Path) && f.strikes(lost.When, request.Name)
	})
}

func (a *API) injectedFailureLocked(command, name string) error {
	for _, f := range a.faults {
		if failed, ok := f.fault.(FailedAction); ok && failed.Command == command && f.strikes(failed.When, name) {
			return refuse(cmp.Or(failed.Code, actionFailed), "injected fault: %s failed", command)
		}
	}
	return nil
}

func (r Request) is(method, pattern string) bool {
	return matches(method, r.Method) && matches(pattern, r.Path)
}

// matches is path.Match, except that the empty pattern matches everything.
func matches(pattern, text string) bool {
	matched, _ := path.Match(pattern, text)
	return matched || pattern == ""
}

func (w When) validate() error {
	if _, err := path.Match(w.Name, ""); err != nil {
		return fmt.Errorf("name %q: %w", w.Name, err)
	}
	if w.Skip < 0 || w.Times < 0 {
		return errors.New("skip and times must be 0 or more")
	}
	return nil
}

func (f ErrorReply) validate() error {
	return errors.Join(oneOf("code", f.Code, slices.Sorted(maps.Keys(statusOf))), validateRoute(f.Method, f.Path), f.When.validate())
}

func (f LostReply) validate() error {
	return errors.Join(validateRoute(f.Method, f.Path), f.When.validate())
}

func (f FailedAction) validate() error {
	return errors.Join(oneOf("command", f.Command, commands), f.When.validate())
}

func (f Quota) validate() error {
	if f.Limit < 0 {
		return errors.New("limit must be 0 or more")
	}
	return oneOf("resource", f.Resource, quotaNames)
}

func validateRoute(method, pattern string) error {
	for route := range routes() {
		routeMethod, routePath, _ := strings.Cut(route, " ")
		example := Request{Method: routeMethod, Path: strings.Replace(routePath, "{id}", cmp.Or(idIn(pattern), "1"), 1)}
		if example.is(method, pattern) {
			return nil
		}
	}
	return fmt.Errorf("no request matches method %q and path %q: write them like POST and /servers/*/actions/poweron", method, pattern)
}

func oneOf(what, value string, known []string) error {
	if slices.Contains(known, value) {
		return nil
	}
	return fmt.Errorf("%s %q is not one of %s", what, value, strings.Join(known, ", "))
}
