package cloud

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/timing"
)

const (
	maxInFlight = 20
	// One part in reserveShare of the rate limit is left to the clusters' own controllers, which draw on it too.
	reserveShare = 10
)

// budget is the transport of one project. It spends freely down to the reserve. Below that it spends
// half of what Hetzner gives back, so the bucket refills while work goes on.
type budget struct {
	next     http.RoundTripper
	timing   timing.Timing
	inFlight chan struct{}

	mu sync.Mutex
	// spare is what may still be spent above the reserve.
	spare    int
	nextSlot time.Time
}

func newBudget(t timing.Timing) *budget {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = maxInFlight
	return &budget{next: transport, timing: t, inFlight: make(chan struct{}, maxInFlight), spare: maxInFlight}
}

func (b *budget) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	select {
	case b.inFlight <- struct{}{}:
		defer func() { <-b.inFlight }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := timing.Sleep(ctx, b.spend()); err != nil {
		return nil, err
	}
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
	b.observe(resp.Header)
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// spend takes one request from the budget and returns how long it must wait.
func (b *budget) spend() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spare > 0 {
		b.spare--
		return 0
	}
	wait := max(time.Until(b.nextSlot), 0)
	b.nextSlot = time.Now().Add(wait + 2*b.timing.Refill)
	return wait
}

func (b *budget) observe(header http.Header) {
	limit, limitErr := strconv.Atoi(header.Get("RateLimit-Limit"))
	remaining, remainingErr := strconv.Atoi(header.Get("RateLimit-Remaining"))
	if limitErr != nil || remainingErr != nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spare = remaining - limit/reserveShare
}
