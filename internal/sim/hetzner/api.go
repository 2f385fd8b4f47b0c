// Package hetzner is a stateful, strict simulation of the Hetzner Cloud API.
//
// One mutex guards all state. Handlers, and the methods of projects and
// resources, run with it held; hardware and hooks are called without it.
// Whatever is not modelled is refused with unsupported_error.
package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/sim/latency"
)

// API serves the Hetzner Cloud API under /v1. It is safe for concurrent use.
// Its methods panic when given the name of a project that does not exist.
type API struct {
	config  Config
	waits   latency.Profile // at speed
	mux     *http.ServeMux
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu            sync.Mutex
	projects      map[string]*project
	tokens        map[string]access
	lastID        int64
	lastActionID  int64
	faults        []*injected
	before, after []*Hook
	requests      []Request
}

var _ Cloud = (*API)(nil)

// access is what a token allows.
type access struct {
	project  *project
	readOnly bool
}

// New starts an API. Close it when done.
func New(config Config) (*API, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	a := &API{
		config:       config,
		waits:        config.Profile.AtSpeed(config.Speed),
		projects:     map[string]*project{},
		tokens:       map[string]access{},
		lastID:       100_000_000,
		lastActionID: 500_000_000_000_000, // real ones need 64 bits too
	}
	for _, wanted := range config.Projects {
		a.projects[wanted.Name] = &project{api: a, name: wanted.Name, bucket: newBucket(cmp.Or(wanted.RateLimit, 3600), config.Speed)}
		for _, token := range wanted.Tokens {
			a.AddToken(wanted.Name, token)
		}
	}
	a.mux = a.newMux()
	a.ctx, a.cancel = context.WithCancel(context.Background())
	return a, nil
}

func (c Config) withDefaults() Config {
	c.Speed = cmp.Or(c.Speed, 1)
	c.PublicIPv4 = cmp.Or(c.PublicIPv4, netip.MustParsePrefix("127.1.0.0/16")).Masked()
	c.PublicIPv6 = cmp.Or(c.PublicIPv6, netip.MustParsePrefix("2001:db8::/48")).Masked()
	if c.Hardware == nil {
		c.Hardware = noHardware{}
	}
	return c
}

func (c Config) validate() error {
	if !(c.Speed > 0 && c.Speed <= 1e6) {
		return fmt.Errorf("speed %v must be above 0 and at most a million", c.Speed)
	}
	if !c.PublicIPv4.Addr().Is4() || !c.PublicIPv6.Addr().Is6() || c.PublicIPv6.Bits() > 64 {
		return errors.New("public ranges must be an IPv4 prefix, and an IPv6 prefix of /64 or larger")
	}
	names, secrets := map[string]bool{}, map[string]bool{"": true}
	for _, wanted := range c.Projects {
		if names[wanted.Name] {
			return fmt.Errorf("project %q is given twice", wanted.Name)
		}
		names[wanted.Name] = true
		for _, token := range wanted.Tokens {
			if secrets[token.Secret] {
				return fmt.Errorf("project %q has a token that is empty or already in use", wanted.Name)
			}
			secrets[token.Secret] = true
		}
	}
	return nil
}

// Close stops all actions and load balancers, and waits for them.
func (a *API) Close() {
	a.mu.Lock()
	a.cancel()
	a.mu.Unlock()
	a.running.Wait()

	a.mu.Lock()
	balancers := everywhere[*loadBalancer](a)
	a.mu.Unlock()
	for _, lb := range balancers {
		_ = lb.stop(a.ctx) // nobody is left to tell
	}
}

// AddToken gives a project another token.
func (a *API) AddToken(project string, token Token) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tokens[token.Secret] = access{project: a.projectLocked(project), readOnly: token.ReadOnly}
}

// RevokeToken makes a token invalid.
func (a *API) RevokeToken(secret string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.tokens, secret)
}

func (a *API) projectLocked(name string) *project {
	p, ok := a.projects[name]
	if !ok {
		panic(fmt.Sprintf("the simulated API has no project %q", name))
	}
	return p
}

func (a *API) authenticateLocked(token string) (access, error) {
	granted, ok := a.tokens[token]
	if !ok {
		return access{}, refuse("unauthorized", "unable to authenticate")
	}
	return granted, nil
}

// sleepUntil returns early, with an error, if the API closes.
func (a *API) sleepUntil(end time.Time) error {
	select {
	case <-time.After(time.Until(end)):
	case <-a.ctx.Done():
	}
	return a.ctx.Err()
}

// enlist adds an item to one of the API's lists, and returns what takes it out again.
func enlist[T comparable](a *API, list *[]T, item T) (remove func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	*list = append(*list, item)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		*list = without(*list, item)
	}
}
