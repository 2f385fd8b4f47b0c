package starter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

// queryTimeout is how long a worker may take to answer before it counts as absent.
const queryTimeout = 20 * time.Second

var errNoCluster = errors.New("no such cluster")

// cluster is a handle on one cluster's workflow.
type cluster struct {
	temporal         client.Client
	name, workflowID string
}

func (a *app) cluster(name string) cluster {
	return cluster{temporal: a.temporal, name: name, workflowID: workflows.WorkflowID(name)}
}

// open connects and returns a cluster that exists.
func (a *app) open(ctx context.Context, name string) (cluster, error) {
	c, live, err := a.find(ctx, name)
	if err == nil && !live {
		err = c.missing()
	}
	return c, err
}

// openRecord returns a cluster that exists, with its record.
func (a *app) openRecord(ctx context.Context, name string) (cluster, state.Record, error) {
	c, err := a.open(ctx, name)
	if err != nil {
		return c, state.Record{}, err
	}
	// A cluster gets its ID in its first step, which may still be running.
	for {
		memory, err := c.memory(ctx)
		switch {
		case err != nil || memory.Record.Cluster.ID != "":
			return c, memory.Record, err
		case memory.Last != nil:
			return c, state.Record{}, c.missing()
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// find also returns a cluster that is gone, as long as Temporal remembers it.
func (a *app) find(ctx context.Context, name string) (c cluster, live bool, err error) {
	if err := spec.CheckName(name); err != nil {
		return cluster{}, false, badInput{err}
	}
	if err := a.connect(ctx); err != nil {
		return cluster{}, false, err
	}
	c = a.cluster(name)
	live, err = c.revive(ctx)
	return c, live, err
}

func (c cluster) missing() error {
	return fmt.Errorf("%w: %s. `slipway list` shows the clusters on record, and `slipway list --cloud` those at Hetzner", errNoCluster, c.name)
}

// revive reports whether the cluster exists. Terminating its workflow removes no server, so one that
// was terminated starts again from its last record.
func (c cluster) revive(ctx context.Context) (live bool, err error) {
	run, err := c.temporal.DescribeWorkflowExecution(ctx, c.workflowID, "")
	if _, unknown := errors.AsType[*serviceerror.NotFound](err); unknown {
		return false, c.missing()
	} else if err != nil {
		return false, err
	}
	switch run.GetWorkflowExecutionInfo().GetStatus() {
	case enums.WORKFLOW_EXECUTION_STATUS_RUNNING, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		return true, nil
	case enums.WORKFLOW_EXECUTION_STATUS_TERMINATED, enums.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
		memory, err := c.memory(ctx)
		if err != nil || memory.Record.Cluster.ID == "" {
			return false, err
		}
		return true, c.start(ctx, workflows.Input{Envelope: workflows.Envelope{Memory: &memory}}, enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING)
	default:
		return false, nil
	}
}

func (c cluster) start(ctx context.Context, in workflows.Input, ifRunning enums.WorkflowIdConflictPolicy) error {
	_, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:                       c.workflowID,
		TaskQueue:                workflows.TaskQueue,
		WorkflowIDConflictPolicy: ifRunning,
		// Otherwise a second start would report success and drop its input.
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}, workflows.ClusterType, in)
	return err
}

func (c cluster) status(ctx context.Context) (workflows.Status, error) {
	return query[workflows.Status](ctx, c, workflows.StatusQuery)
}

func (c cluster) memory(ctx context.Context) (workflows.Memory, error) {
	return query[workflows.Memory](ctx, c, workflows.RecordQuery)
}

func query[Answer any](ctx context.Context, c cluster, name string) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	encoded, err := c.temporal.QueryWorkflow(ctx, c.workflowID, "", name)
	if err != nil {
		return answer, fmt.Errorf("no answer about cluster %s (is a worker running?): %w", c.name, err)
	}
	err = encoded.Get(&answer)
	return answer, err
}

// request asks for something. It returns the request's number, or the workflow's reason if it refuses.
func (c cluster) request(ctx context.Context, name string, payload ...any) (number int, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	update, err := c.temporal.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		WorkflowID: c.workflowID, UpdateName: name, Args: payload, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err == nil {
		err = update.Get(ctx, &number)
	}
	if refusal, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return 0, fmt.Errorf("cluster %s refuses the %s: %s", c.name, name, refusal.Message())
	}
	return number, err
}

// delays describes the steps of an operation that are waiting for something, or have failed and will be tried again.
func (c cluster) delays(ctx context.Context, op *workflows.Operation) []string {
	if op == nil || op.WorkflowID == "" {
		return nil
	}
	// The operation may have ended this instant, and then has none.
	run, _ := c.temporal.DescribeWorkflowExecution(ctx, op.WorkflowID, "")
	var delays []string
	for _, pending := range run.GetPendingActivities() {
		var waitingFor string
		_ = converter.GetDefaultDataConverter().FromPayloads(pending.GetHeartbeatDetails(), &waitingFor)
		if failure := pending.GetLastFailure(); failure != nil {
			delays = append(delays, fmt.Sprintf("attempt %d after: %s", pending.GetAttempt(), failure.GetMessage()))
		} else if waitingFor != "" {
			delays = append(delays, waitingFor)
		}
	}
	return delays
}
