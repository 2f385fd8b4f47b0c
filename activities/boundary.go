package activities

import (
	"context"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/secret"
)

// Boundary does for every activity what none may forget: it heartbeats, keeps secrets out of
// errors, and tells Temporal which errors not to retry.
type Boundary struct {
	interceptor.WorkerInterceptorBase
	Key *secret.Key
}

// InterceptActivity implements interceptor.WorkerInterceptor.
func (b *Boundary) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &boundedActivity{interceptor.ActivityInboundInterceptorBase{Next: next}, b.Key}
}

type boundedActivity struct {
	interceptor.ActivityInboundInterceptorBase
	key *secret.Key
}

func (b *boundedActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	var waitingFor atomic.Pointer[string]
	ctx = context.WithValue(ctx, waitingKey{}, &waitingFor)
	working, done := context.WithCancel(ctx)
	defer done()
	go heartbeat(working, &waitingFor)

	result, err := b.Next.ExecuteActivity(ctx, in)
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		// Whatever went wrong was caused by stopping, and says nothing about the cluster.
		return nil, ctx.Err()
	}
	// Only the outermost error counts to Temporal, and its causes would be stored unredacted.
	message := b.key.Redact(fault.PlainText(err.Error()))
	if f, ok := fault.From(err); ok {
		return nil, temporal.NewNonRetryableApplicationError(message, string(f.Kind), nil, f.Advice)
	}
	return nil, temporal.NewApplicationError(message, "")
}

// heartbeat shows that the worker lives. Its replies are also how an activity learns of a cancel.
func heartbeat(ctx context.Context, waitingFor *atomic.Pointer[string]) {
	beats := time.Tick(activity.GetInfo(ctx).HeartbeatTimeout / 4)
	for {
		select {
		case <-ctx.Done():
			return
		case <-beats:
			activity.RecordHeartbeat(ctx, waitingFor.Load())
		}
	}
}

type waitingKey struct{}

// reporter returns a function that tells the user, with the next heartbeat, what the step is waiting for.
func reporter(ctx context.Context) func(waitingFor string) {
	return func(waitingFor string) { ctx.Value(waitingKey{}).(*atomic.Pointer[string]).Store(&waitingFor) }
}
