package kubernetes

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// The back-off of Kubernetes' service controller, and how often actions are polled.
const (
	minRetryDelay = 5 * time.Second
	maxRetryDelay = 300 * time.Second
	actionPoll    = time.Second
)

// A job is a controller's work in the cloud for one object.
type job struct {
	goal     string
	running  bool
	achieved bool
	failedAt time.Time
	delay    time.Duration
	err      error
}

// work does a job without the cluster's mutex, and returns what to record with it.
type work func(ctx context.Context) (record func(*store), err error)

// pursue runs work for an object until it succeeds for this goal, one run at a
// time. The work dies with the node that its controller runs on.
func (p *pass) pursue(object Object, goal string, controller process, do work) {
	j := p.jobs[object.GetUID()]
	if j == nil || j.goal != goal && !j.running {
		j = &job{goal: goal}
		p.jobs[object.GetUID()] = j
	}
	if j.running || j.achieved || !p.hasPassed(p.world.scaled(j.delay), j.failedAt) {
		return
	}
	j.running = true
	c, ctx := p.Cluster, controller.kubelet.uptime
	c.world.running.Go(func() {
		record, err := do(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		defer c.wake()
		j.running, j.achieved, j.err = false, err == nil, err
		if err != nil {
			j.failedAt, j.delay = time.Now(), min(max(2*j.delay, minRetryDelay), maxRetryDelay)
			return
		}
		record(c.store)
	})
}

// CloudErrors returns why the load balancers and volumes that the cluster's
// controllers are still retrying failed last, or nil.
func (c *Cluster) CloudErrors() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, j := range c.jobs {
		errs = append(errs, j.err)
	}
	return errors.Join(errs...)
}

// client returns a Hetzner client whose requests stay in this process. They
// share the project's rate limit and faults with every other client's.
func (cs *Clusters) client(token string) *hcloud.Client {
	poll := hcloud.ConstantBackoff(cs.scaled(actionPoll))
	return hcloud.NewClient(
		hcloud.WithEndpoint("http://hetzner.invalid/v1"),
		hcloud.WithToken(token),
		hcloud.WithHTTPClient(&http.Client{Transport: inProcess{cs.options.Cloud}}),
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: poll}),
		hcloud.WithRetryOpts(hcloud.RetryOpts{BackoffFunc: poll, MaxRetries: 5}),
	)
}

type inProcess struct {
	handler http.Handler
}

func (t inProcess) RoundTrip(r *http.Request) (response *http.Response, err error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	// This panic is how a handler cuts its connection.
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			err = http.ErrAbortHandler
		} else if cause != nil {
			panic(cause)
		}
	}()
	if r = r.Clone(r.Context()); r.Body == nil {
		r.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	t.handler.ServeHTTP(recorder, r)
	response = recorder.Result()
	response.Request = r
	return response, nil
}
