// Package activities has the steps of an operation. Each is safe to run twice and to die halfway.
package activities

import (
	"context"
	"fmt"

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

// hetzner opens the cluster's share of its project.
func (a *Activities) hetzner(ctx context.Context, c state.Cluster) (cloud.Cluster, error) {
	project, err := a.projects.Open(a.key, c.Settings)
	cluster := project.Cluster(c)
	cluster.Repeat = activity.GetInfo(ctx).Attempt > 1
	return cluster, err
}

// inside calls use with a session through any control plane that answers.
func (a *Activities) inside(ctx context.Context, in InCluster, use func(*access.Session) error) error {
	session, err := a.door.Any(ctx, in.Cluster, in.ControlPlanes)
	if err != nil {
		return fmt.Errorf("no control plane answers: %w", err)
	}
	defer session.Close()
	return use(session)
}

// through calls use with a session through one control plane, which need not be ready yet.
func (a *Activities) through(c state.Cluster, controlPlane state.Node, use func(*access.Session) error) error {
	session, err := a.door.Through(c, controlPlane)
	if err != nil {
		return err
	}
	defer session.Close()
	return use(session)
}
