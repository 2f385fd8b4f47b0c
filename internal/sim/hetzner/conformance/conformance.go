// Package conformance checks HTTP traffic against the OpenAPI document of the Hetzner Cloud API.
package conformance

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// Checker holds a loaded document. It is safe for concurrent use.
type Checker struct {
	document *openapi3.T
	// compiled saves compiling a schema for every request, which takes far longer than the check.
	compiled openapi3.JSONSchema2020Cache
}

// Violation is a request or an answer that the document does not allow.
type Violation struct {
	Method, Path string
	// InAnswer is false if the request is at fault.
	InAnswer bool
	// Status is the answer's, or zero if there was none.
	Status int
	Cause  error
}

func (v Violation) Error() string {
	part := "request"
	if v.InAnswer {
		part = "answer"
	}
	return fmt.Sprintf("%s %s (%d): the %s breaks the OpenAPI document: %v", v.Method, v.Path, v.Status, part, v.Cause)
}

var (
	loadedMu sync.Mutex
	loaded   = map[string]*Checker{}
)

// Load reads the document, once per path and process. If the file is absent, the error is fs.ErrNotExist.
func Load(path string) (*Checker, error) {
	loadedMu.Lock()
	defer loadedMu.Unlock()
	if checker, ok := loaded[path]; ok {
		return checker, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	document, err := openapi3.NewLoader().LoadFromData(data)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", path, err)
	}
	amend(document)
	loaded[path] = &Checker{document: document}
	return loaded[path], nil
}

// Wrap passes all traffic to and from api unchanged, and reports each violation
// before the client has its answer. report may be called concurrently.
func (c *Checker) Wrap(api http.Handler, report func(Violation)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		answer := httptest.NewRecorder()
		answer.Code = 0
		func() {
			// Deferred, so that a request whose reply is lost is checked too.
			defer c.check(withBody(r, body), answer, report)
			api.ServeHTTP(answer, withBody(r, body))
		}()
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	})
}

func withBody(r *http.Request, body []byte) *http.Request {
	clone := r.Clone(r.Context())
	clone.Body = io.NopCloser(bytes.NewReader(body))
	return clone
}

func (c *Checker) check(r *http.Request, answer *httptest.ResponseRecorder, report func(Violation)) {
	note := func(inAnswer bool, err error) {
		if err != nil {
			report(Violation{Method: r.Method, Path: r.URL.Path, InAnswer: inAnswer, Status: answer.Code, Cause: err})
		}
	}
	request, err := c.route(r)
	if err != nil {
		note(false, err)
		return
	}
	note(false, openapi3filter.ValidateRequest(context.Background(), request))
	if answer.Code != 0 {
		note(true, openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: request,
			Status:                 answer.Code,
			Header:                 answer.Header(),
			Body:                   io.NopCloser(bytes.NewReader(answer.Body.Bytes())),
			Options:                request.Options,
		}))
	}
}

var idSegment = regexp.MustCompile(`/\d+\b`)

func (c *Checker) route(r *http.Request) (*openapi3filter.RequestValidationInput, error) {
	path := strings.TrimPrefix(r.URL.Path, "/v1")
	template := idSegment.ReplaceAllString(path, "/{id}")
	item := c.document.Paths.Value(template)
	if item == nil || item.Operations()[r.Method] == nil {
		return nil, fmt.Errorf("there is no operation %s %s", r.Method, template)
	}
	return &openapi3filter.RequestValidationInput{
		Request:    r,
		PathParams: map[string]string{"id": strings.TrimPrefix(idSegment.FindString(path), "/")},
		Route:      &routers.Route{Spec: c.document, Path: template, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)},
		Options: &openapi3filter.Options{
			AuthenticationFunc:      openapi3filter.NoopAuthenticationFunc,
			IncludeResponseStatus:   true,
			SkipSettingDefaults:     true,
			SchemaValidationOptions: []openapi3.SchemaValidationOption{openapi3.WithJSONSchema2020Cache(&c.compiled)},
		},
	}, nil
}
