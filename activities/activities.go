// Package activities has the steps of an operation. Each is safe to run twice and to die halfway.
package activities

import (
	"context"
	"fmt"
	"sync"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

// Activities is what the steps share. All its exported methods are activities.
type Activities struct {
	key   *secret.Key
	cache catalog.Cache
	// ownSettings are for a cluster that was started with none, straight from Temporal.
	ownSettings func() (state.Settings, error)

	projects cloud.Projects
	door     *access.Door
	// leases holds a *lease for each cluster and term.
	leases sync.Map
}

// New returns the activities of a worker.
func New(key *secret.Key, cache catalog.Cache, ownSettings func() (state.Settings, error)) *Activities {
	return &Activities{key: key, cache: cache, ownSettings: ownSettings, door: &access.Door{Key: key}}
}

// OnNode is the input of a step that concerns one node.
type OnNode struct {
	Cluster state.Cluster `json:"cluster"`
	Node    state.Node    `json:"node"`
}

// InCluster is the input of a step that talks to Kubernetes, through any of the control planes.
type InCluster struct {
	Cluster       state.Cluster `json:"cluster"`
	ControlPlanes []state.Node  `json:"controlPlanes"`
}

// hetzner opens the cluster's share of its project, for the engine in charge.
func (a *Activities) hetzner(ctx context.Context, c state.Cluster) (cloud.Cluster, error) {
	if err := a.fence(ctx, c); err != nil {
		return cloud.Cluster{}, err
	}
	return a.unfenced(ctx, c)
}

// login is the way to a node, for the engine in charge.
func (a *Activities) login(ctx context.Context, in OnNode) (access.Login, error) {
	if err := a.fence(ctx, in.Cluster); err != nil {
		return access.Login{}, err
	}
	return access.To(a.key, in.Cluster, in.Node)
}

func (a *Activities) unfenced(ctx context.Context, c state.Cluster) (cloud.Cluster, error) {
	project, err := a.projects.Open(a.key, c.Settings)
	cluster := project.Cluster(c)
	cluster.Repeat = activity.GetInfo(ctx).Attempt > 1
	return cluster, err
}

// inside calls use with a session through any control plane that answers.
func (a *Activities) inside(ctx context.Context, in InCluster, use func(*access.Session) error) error {
	if err := a.fence(ctx, in.Cluster); err != nil {
		return err
	}
	session, err := a.door.Any(ctx, in.Cluster, in.ControlPlanes)
	if err != nil {
		return fmt.Errorf("no control plane answers: %w", err)
	}
	defer session.Close()
	return use(session)
}

// through calls use with a session through one control plane, which need not be ready yet.
func (a *Activities) through(ctx context.Context, c state.Cluster, controlPlane state.Node, use func(*access.Session) error) error {
	if err := a.fence(ctx, c); err != nil {
		return err
	}
	session, err := a.door.Through(c, controlPlane)
	if err != nil {
		return err
	}
	defer session.Close()
	return use(session)
}
