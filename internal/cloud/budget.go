package cloud

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway/slipway/internal/timing"
)

const (
	maxInFlight = 20
	// One part in reserveShare of the rate limit is left to the clusters' own controllers, which draw on it too.
	reserveShare = 10
	// usualLimit is the hourly limit that timing.Refill goes with.
	usualLimit = 3600
)

// budget is the transport of one project. It spends freely down to the reserve. Below that it spends
// half of what Hetzner gives back, so the bucket refills while work goes on.
type budget struct {
	next     http.RoundTripper
	timing   timing.Timing
	inFlight chan struct{}
	// ended counts the requests that were sent and are over.
	ended atomic.Int64

	mu sync.Mutex
	// spare is what may still be spent above the reserve.
	spare int
	sent  int64
	// refill is the time in which the project's limit gives one request back.
	refill   time.Duration
	nextSlot time.Time
}

func newBudget(t timing.Timing) *budget {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = maxInFlight
	return &budget{next: transport, timing: t, inFlight: make(chan struct{}, maxInFlight), spare: maxInFlight, refill: t.Refill}
}

func (b *budget) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	select {
	case b.inFlight <- struct{}{}:
		defer func() { <-b.inFlight }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for wait := b.spend(); wait > 0; wait = b.spend() {
		if err := timing.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
	counted := b.ended.Load() + 1
	defer b.ended.Add(1)
	if req.Method != http.MethodGet {
		// A write that is abandoned can still land, after the undo has looked. So it runs to its answer.
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, b.timing.Request)
	defer cancel()
	resp, err := b.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	b.observe(resp.Header, counted)
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// spend takes one request from the budget, or says when to ask again. It books no slot ahead,
// since the next answer may show that the bucket has filled.
func (b *budget) spend() (wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spare > 0 {
		b.spare--
	} else if wait = time.Until(b.nextSlot); wait > 0 {
		return wait
	} else {
		b.nextSlot = time.Now().Add(2 * b.refill)
	}
	b.sent++
	return 0
}

// observe takes in an answer. Answers overtake each other, so of the requests sent it is sure to reflect only those counted.
func (b *budget) observe(header http.Header, counted int64) {
	limit, limitErr := strconv.Atoi(header.Get("RateLimit-Limit"))
	remaining, remainingErr := strconv.Atoi(header.Get("RateLimit-Remaining"))
	if limitErr != nil || remainingErr != nil || limit <= 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spare = remaining - limit/reserveShare - int(b.sent-counted)
	b.refill = b.timing.Refill * usualLimit / time.Duration(limit)
}
