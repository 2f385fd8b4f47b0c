// Package worker runs slipway's workflows and activities against a Temporal server.
package worker

import (
	"path/filepath"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

// Start runs a worker until stop is called.
func Start(temporal client.Client, home string, key *secret.Key) (stop func(), err error) {
	w := worker.New(temporal, workflows.TaskQueue, worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{&activities.Boundary{Key: key}, &workflows.Inbox{}},
		// Activities pace their own heartbeats. Holding one back would only delay a cancel.
		MaxHeartbeatThrottleInterval: 100 * time.Millisecond,
		// A hundred nodes move in step, and each spends most of its time in an activity that waits.
		MaxConcurrentActivityExecutionSize: 10_000,
		MaxConcurrentActivityTaskPollers:   8,
		MaxConcurrentWorkflowTaskPollers:   8,
		// Time for a write to Hetzner to get its answer.
		WorkerStopTimeout: time.Second,
	})
	w.RegisterWorkflow(workflows.Cluster)
	w.RegisterWorkflow(workflows.Create)
	w.RegisterWorkflow(workflows.Update)
	w.RegisterWorkflow(workflows.Node)
	w.RegisterWorkflow(workflows.Upgrade)
	w.RegisterWorkflow(workflows.ScheduledUpgrade)
	w.RegisterWorkflow(workflows.Backup)
	w.RegisterWorkflow(workflows.Restore)
	w.RegisterWorkflow(workflows.Renew)
	w.RegisterWorkflow(workflows.ChangeAccess)
	w.RegisterWorkflow(workflows.SwapToken)
	w.RegisterWorkflow(workflows.TakeOver)
	w.RegisterWorkflow(workflows.Recheck)
	w.RegisterWorkflow(workflows.Rename)
	w.RegisterWorkflow(workflows.Forget)
	w.RegisterWorkflow(workflows.Recover)
	w.RegisterWorkflow(workflows.Delete)
	w.RegisterWorkflow(workflows.Plan)
	w.RegisterWorkflow(workflows.ListBackups)
	ownSettings := func() (state.Settings, error) { return environment.Settings(key) }
	w.RegisterActivity(activities.New(key, catalog.Cache{Dir: filepath.Join(home, "cache")}, ownSettings))
	return w.Stop, w.Start()
}
