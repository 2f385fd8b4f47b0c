package hetzner

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// handler carries out one kind of request.
type handler func(*call) (reply, error)

// call is a request on its way through a handler.
type call struct {
	*project
	id       int64 // from the path
	body     []byte
	query    url.Values // the parameters that no handler has read yet
	problems []detail
}

// reply is an answer. The envelope's keys vary with the kind of resource.
type reply struct {
	status int
	body   envelope
}

type envelope map[string]any

func ok(body envelope) (reply, error)      { return reply{http.StatusOK, body}, nil }
func created(body envelope) (reply, error) { return reply{http.StatusCreated, body}, nil }

// ServeHTTP answers a request, after the profile's api_request wait.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.mux.ServeHTTP(w, r) }

func (a *API) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for route, handle := range routes() {
		mux.Handle(strings.Replace(route, " ", " /v1", 1), a.serve(handle))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		a.serve(func(*call) (reply, error) { return reply{}, notSimulated(r.Method + " " + r.URL.Path) })(w, r)
	})
	return mux
}

// serve wraps a handler in what all requests share. Once it has been read, a
// request takes effect even if its client goes away.
func (a *API) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || a.sleepUntil(time.Now().Add(a.waits.APIRequest)) != nil {
			panic(http.ErrAbortHandler)
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(a.ctx, cancel)()

		e := &exchange{http: r, header: w.Header(), body: body}
		a.describe(e)
		a.runHooks(ctx, &a.before, e.request)
		a.carryOut(e, handle)
		a.runHooks(ctx, &a.after, e.request)
		if e.lost {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("X-Correlation-Id", strings.ToLower(rand.Text()[:16]))
		w.WriteHeader(e.request.Status)
		_, _ = w.Write(e.answer)
	}
}

// exchange is a request and, once carried out, its answer.
type exchange struct {
	http    *http.Request
	body    []byte
	request Request
	header  http.Header
	answer  []byte
	lost    bool
}

func (e *exchange) token() string {
	if token, ok := strings.CutPrefix(e.http.Header.Get("Authorization"), "Bearer "); ok {
		return token
	}
	return ""
}

// id is zero, which nothing has, if the path holds no number.
func (e *exchange) id() int64 {
	id, _ := strconv.ParseInt(e.http.PathValue("id"), 10, 64)
	return id
}

// describe fills in what hooks and faults go by.
func (a *API) describe(e *exchange) {
	var named struct{ Name string }
	_ = json.Unmarshal(e.body, &named) // the handler reports a bad body
	e.request = Request{Method: e.http.Method, Path: strings.TrimPrefix(e.http.URL.Path, "/v1"), Name: named.Name}
	if name := e.http.URL.Query().Get("name"); name != "" {
		e.request.Name = name
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.tokens[e.token()].project; p != nil {
		e.request.Project = p.name
		if addressed, ok := lookUp(held[resource](p), e.id()); ok {
			e.request.Name = addressed.base().name
		}
	}
}

func (a *API) carryOut(e *exchange, handle handler) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
	result, err := a.admitLocked(e, handle)
	if err != nil {
		refused := asRefusal(err, "server_error")
		result = reply{statusOf[refused.Code], envelope{"error": refused}}
	}
	if result.body != nil {
		e.header.Set("Content-Type", "application/json")
		if e.answer, err = json.Marshal(result.body); err != nil {
			panic(err)
		}
	}
	e.request.Status = result.status
	a.requests = append(a.requests, e.request)
}

func (a *API) admitLocked(e *exchange, handle handler) (reply, error) {
	granted, err := a.authenticateLocked(e.token())
	if err != nil {
		return reply{}, err
	}
	if !granted.project.bucket.take(e.header) {
		return reply{}, refuse("rate_limit_exceeded", "limit of %.0f requests per hour reached", granted.project.bucket.size)
	}
	if granted.readOnly && e.http.Method != http.MethodGet {
		return reply{}, refuse("token_readonly", "the token is only allowed to perform GET requests")
	}
	if err := a.injectedErrorLocked(e.request); err != nil {
		return reply{}, err
	}
	e.lost = a.losesReplyLocked(e.request)
	query, err := url.ParseQuery(e.http.URL.RawQuery)
	if err != nil {
		return reply{}, invalid("query", "%v", err)
	}
	c := &call{project: granted.project, id: e.id(), body: e.body, query: query}
	if e.http.Method == http.MethodGet {
		return c.read(handle)
	}
	return c.write(handle)
}

// read checks the query after the handler has taken what it knows.
func (c *call) read(handle handler) (reply, error) {
	result, err := handle(c)
	if err != nil {
		return reply{}, err
	}
	return result, c.checkQuery()
}

// write checks the query first: no change takes parameters.
func (c *call) write(handle handler) (reply, error) {
	if err := c.checkQuery(); err != nil {
		return reply{}, err
	}
	defer c.updateTargets()
	return handle(c)
}

func (c *call) checkQuery() error {
	for _, key := range slices.Sorted(maps.Keys(c.query)) {
		c.require(false, key, "unknown query parameter")
	}
	return c.invalid()
}

// require notes a problem with a field, unless the condition holds.
func (c *call) require(condition bool, field, format string, args ...any) {
	if !condition {
		c.problems = append(c.problems, detail{Name: field, Messages: []string{fmt.Sprintf(format, args...)}})
	}
}

func (c *call) requireOneOf(field, value string, allowed ...string) {
	c.require(slices.Contains(allowed, value), field, "must be one of %s", strings.Join(allowed, ", "))
}

// invalid returns the problems noted so far, if any.
func (c *call) invalid() error {
	if len(c.problems) == 0 {
		return nil
	}
	return invalidFields(c.problems)
}

// withBody hands the decoded body to a handler, and refuses fields that T lacks.
func withBody[T any](handle func(*call, T) (reply, error)) handler {
	return func(c *call) (reply, error) {
		var body T
		decoder := json.NewDecoder(bytes.NewReader(c.body))
		decoder.DisallowUnknownFields()
		if len(c.body) > 0 && !json.Valid(c.body) {
			return reply{}, refuse("json_error", "the body is not valid JSON")
		}
		if err := decoder.Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			return reply{}, invalid("body", "%v", err)
		}
		return handle(c, body)
	}
}

// idIn returns the resource ID in a path, or "".
func idIn(path string) string {
	for segment := range strings.SplitSeq(path, "/") {
		if _, err := strconv.ParseInt(segment, 10, 64); err == nil {
			return segment
		}
	}
	return ""
}
