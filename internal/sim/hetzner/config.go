package hetzner

import (
	"net/netip"

	"github.com/slipway/slipway/internal/sim/latency"
)

// Config sets up an API. The zero Config has no projects, waits or hardware.
type Config struct {
	Projects []Project
	// Hardware runs the servers and load balancers. With nil they are records only.
	Hardware Hardware
	// Profile holds the waits at real speed; the API divides them by Speed.
	Profile latency.Profile
	// Speed also hastens health checks and the rate limit's refill. Zero means 1.
	Speed float64
	// PublicIPv4 is where public addresses come from, lowest free one first, so
	// that they are reused. The first two and the last are left to the
	// hardware. Zero means 127.1.0.0/16.
	PublicIPv4 netip.Prefix
	// PublicIPv6 is cut into /64s. Zero means 2001:db8::/48.
	PublicIPv6 netip.Prefix
}

// Project is a set of resources with its own tokens and rate limit.
type Project struct {
	Name   string
	Tokens []Token
	// RateLimit is the size of the request bucket, and its refill per hour. Zero means 3600.
	RateLimit int
}

// Token gives access to one project.
type Token struct {
	Secret   string
	ReadOnly bool
}
