package balancer

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/sim/latency"
)

// However fast the world, checks neither hog the processor nor fail only because it is busy.
const (
	minInterval = 25 * time.Millisecond
	minTimeout  = 500 * time.Millisecond
)

// Health is a target's status, as the API spells it.
type Health string

// A target is Unknown until Check.Retries checks in a row have agreed.
const (
	Unknown   Health = "unknown"
	Healthy   Health = "healthy"
	Unhealthy Health = "unhealthy"
)

// Check is a service's health check, with its times at real speed.
type Check struct {
	Port     uint16
	Interval time.Duration
	Timeout  time.Duration
	// Retries is how many results in a row change a target's health, either way.
	Retries int
	// HTTP is nil for a check that only connects.
	HTTP *HTTPCheck
}

// HTTPCheck is a GET, and what its answer must be.
type HTTPCheck struct {
	// Domain is the Host header. Empty means the target's address.
	Domain string
	Path   string
	// Response must occur in the body.
	Response string
	// StatusCodes are patterns such as "2??". Empty means any 2xx or 3xx.
	StatusCodes []string
	TLS         bool
}

func (b *Balancer) watch(ctx context.Context, watched *backend) {
	check := watched.service.Check
	ticker := time.NewTicker(max(latency.Scale(check.Interval, b.config.Speed), minInterval))
	defer ticker.Stop()
	last, streak := Unknown, 0
	for {
		result := Unhealthy
		if b.passes(ctx, check, netip.AddrPortFrom(watched.target.Address, check.Port)) {
			result = Healthy
		}
		if result != last {
			last, streak = result, 0
		}
		if streak++; streak >= check.Retries {
			b.mu.Lock()
			watched.health = result
			b.mu.Unlock()
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (b *Balancer) passes(ctx context.Context, check Check, target netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(ctx, max(latency.Scale(check.Timeout, b.config.Speed), minTimeout))
	defer cancel()
	conn, err := b.host.Dial(ctx, target)
	if err != nil {
		return false
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return check.HTTP == nil || check.HTTP.passes(conn, target)
}

func (c *HTTPCheck) passes(conn net.Conn, target netip.AddrPort) bool {
	if c.TLS {
		// Hetzner's checks know no certificate authority, and verify nothing.
		conn = tls.Client(conn, &tls.Config{ServerName: c.Domain, InsecureSkipVerify: true})
	}
	request, err := http.NewRequest(http.MethodGet, "http://"+cmp.Or(c.Domain, target.String())+c.Path, nil)
	if err != nil || request.Write(conn) != nil {
		return false
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return err == nil && c.accepts(response.StatusCode) && strings.Contains(string(body), c.Response)
}

func (c *HTTPCheck) accepts(status int) bool {
	if len(c.StatusCodes) == 0 {
		return status >= 200 && status < 400
	}
	return slices.ContainsFunc(c.StatusCodes, func(pattern string) bool {
		matched, _ := path.Match(pattern, strconv.Itoa(status))
		return matched
	})
}
