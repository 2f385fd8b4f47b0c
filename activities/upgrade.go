package activities

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/preflight"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Ambition is a cluster and the version that it should go to. With none, it follows upgrades.to.
type Ambition struct {
	Record  state.Record `json:"record"`
	Version string       `json:"version,omitempty"`
}

// PlanUpgrade returns the hops of an upgrade, whose downloads all exist. It changes nothing.
func (a *Activities) PlanUpgrade(ctx context.Context, in Ambition) ([]plan.Hop, error) {
	return preflight.Hops(ctx, &in.Record, spec.BareVersion(in.Version))
}

// NodesAhead returns those of the nodes that run a newer release than is on record, with that release.
// One whose upgrade is on record as begun counts only if it is Ready: otherwise that upgrade must be tried again.
func (a *Activities) NodesAhead(ctx context.Context, in Nodes) (ahead []state.Node, err error) {
	err = a.inside(ctx, in.InCluster, func(s *access.Session) error {
		known, err := s.Nodes(ctx)
		recorded := state.Record{Nodes: in.Nodes}
		for i := range known {
			node, running := recorded.Node(known[i].Name), known[i].Status.NodeInfo.KubeletVersion
			if node.Name == "" || running == "" || catalog.Compare(running, node.Recipe.Release) <= 0 {
				continue
			}
			if ready, _, _ := kube.Readiness(&known[i]); ready || running != node.NextRelease {
				node.Recipe.Release, node.NextRelease = running, ""
				ahead = append(ahead, node)
			}
		}
		return err
	})
	return ahead, err
}

// CheckHealth refuses a cluster that is not fit for an upgrade.
func (a *Activities) CheckHealth(ctx context.Context, r state.Record) error {
	found, err := a.survey(ctx, &r, r.Cluster)
	if err != nil {
		return err
	}
	return plan.CheckHealth(&r, found.Seen)
}

// NodeUpgrade is a node and the release that it goes to.
type NodeUpgrade struct {
	Task
	Release string                      `json:"release"`
	Files   map[string]catalog.Download `json:"files,omitempty"`
	// First and Back are as in distro.Switch.
	First bool `json:"first,omitempty"`
	Back  bool `json:"back,omitempty"`
}

// StageRelease downloads the release's programs to the node, and changes nothing that runs.
func (a *Activities) StageRelease(ctx context.Context, in NodeUpgrade) error {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return err
	}
	return a.work(ctx, in.Task, "stage-"+in.Release, distro.Stage(d, in.Node, in.Release, in.Files))
}

// SwitchRelease makes the node run the release.
func (a *Activities) SwitchRelease(ctx context.Context, in NodeUpgrade) error {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return err
	}
	job := "switch-" + in.Release
	if in.Back {
		job += "-back"
	}
	return a.work(ctx, in.Task, job, d.Switch(distro.Switch{
		Node: in.Node, Release: in.Release, First: in.First, Back: in.Back, IgnorePreflightErrors: in.Cluster.Pins.IgnorePreflightErrors,
	}))
}

// Comeback is a node that has been restarted, and the release that it should run.
type Comeback struct {
	InCluster
	Node    state.Node `json:"node"`
	Release string     `json:"release"`
}

// AwaitComeback waits until the node is Ready again, and a control plane's own API too.
func (a *Activities) AwaitComeback(ctx context.Context, in Comeback) error {
	await := func(s *access.Session) error { return s.AwaitRelease(ctx, in.Node.Name, in.Release) }
	node := OnNode{in.Cluster, in.Node}
	if in.Node.IsWorker() {
		return a.blameNode(ctx, node, a.inside(ctx, in.InCluster, await))
	}
	if err := a.AwaitAPI(ctx, node); err != nil {
		return err
	}
	return a.blameNode(ctx, node, a.through(ctx, in.Cluster, in.Node, await))
}

// Vacation is a node to empty for a while.
type Vacation struct {
	Eviction
	// Until, if set, is when the maintenance window closes.
	Until time.Time `json:"until,omitzero"`
}

// Vacate cordons a node and moves its pods off it. It does nothing once the window has closed, as when the worker has slept.
func (a *Activities) Vacate(ctx context.Context, in Vacation) error {
	if !in.Until.IsZero() && time.Now().After(in.Until) {
		return nil
	}
	return explainBlock(a.inside(ctx, in.InCluster, func(s *access.Session) error {
		if err := s.Cordon(ctx, in.Node); err != nil {
			return err
		}
		return s.Vacate(ctx, in.Node, in.Force, reporter(ctx))
	}))
}
