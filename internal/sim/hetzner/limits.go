package hetzner

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// bucket is a project's rate limit.
type bucket struct {
	size      float64
	perSecond float64
	level     float64
	updated   time.Time
}

func newBucket(size int, speed float64) bucket {
	full := float64(size)
	return bucket{size: full, perSecond: full / time.Hour.Seconds() * speed, level: full, updated: time.Now()}
}

// take spends one request if there is one, and describes what is left in the headers.
func (b *bucket) take(header http.Header) bool {
	now := time.Now()
	b.level, b.updated = min(b.size, b.level+now.Sub(b.updated).Seconds()*b.perSecond), now
	allowed := b.level >= 1
	if allowed {
		b.level--
	}
	fullAt := float64(now.UnixMilli())/1000 + (b.size-b.level)/b.perSecond
	header.Set("RateLimit-Limit", strconv.Itoa(int(b.size)))
	header.Set("RateLimit-Remaining", strconv.Itoa(int(b.level)))
	header.Set("RateLimit-Reset", strconv.FormatInt(int64(math.Ceil(fullAt)), 10))
	return allowed
}

var quotaNames = []string{
	"servers", "cores", "primary_ips", "networks", "firewalls",
	"placement_groups", "ssh_keys", "load_balancers", "volumes", "certificates",
}

// defaultQuotas hold until a Quota replaces them.
var defaultQuotas = map[string]int{"firewalls": 50, "load_balancers": 20}

// checkQuotaLocked refuses to let the account grow past its quota of a kind of resource, or of "core".
func (a *API) checkQuotaLocked(kind string, more int) error {
	limit, limited := defaultQuotas[plural(kind)]
	for _, f := range a.faults {
		if quota, ok := f.fault.(Quota); ok && quota.Resource == plural(kind) {
			limit, limited = quota.Limit, true
		}
	}
	if limited && more > 0 && a.usageLocked(kind)+more > limit {
		return limitExceeded(kind)
	}
	return nil
}

func (a *API) usageLocked(kind string) (used int) {
	for _, r := range everywhere[resource](a) {
		if s, ok := r.(*server); ok && kind == "core" {
			used += s.serverType.Cores
		} else if r.kind() == kind {
			used++
		}
	}
	return used
}
