// Package kubernetes simulates the clusters that k3s and kubeadm make: their
// API, etcd's membership, and the controllers that decide when a node is Ready
// and a workload has rolled out.
//
// A simulated machine reads its own configuration, and then goes through three
// steps:
//
//  1. [Clusters.Found] or [Clusters.Join], which returns a stopped [Node]
//  2. the wait first_control_plane, control_plane_join or worker_join
//  3. [Node.Start]
//
// The machine plays those waits, and repeats a step that fails with
// [ErrUnavailable]. This package plays rollout and node_round_trip.
package kubernetes

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/slipway/slipway/internal/sim/latency"
)

// ErrUnavailable marks a failure that the real programs wait out: an API that
// does not answer, etcd without quorum, or another member still joining.
var ErrUnavailable = errors.New("the cluster is unavailable")

// Options are what the clusters of one world have in common.
type Options struct {
	// Waits are already divided by the world's speed.
	Waits latency.Profile
	// Hetzner carries the controllers' requests to the cloud's API. Without it
	// the cloud controller and the CSI driver never start.
	Hetzner http.RoundTripper
}

// Clusters are all the clusters of one world.
type Clusters struct {
	options Options
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	founded []*Cluster
	stuck   map[string]bool // by workload name
}

// New returns a world with no cluster in it.
func New(options Options) *Clusters {
	ctx, stop := context.WithCancel(context.Background())
	return &Clusters{options: options, ctx: ctx, stop: stop, stuck: map[string]bool{}}
}

// Found makes a new cluster, whose only etcd member is the returned node.
func (cs *Clusters) Found(config ClusterConfig, founder NodeConfig) (*Node, error) {
	cluster, err := newCluster(cs, config)
	if err != nil {
		return nil, err
	}
	node, err := cluster.admit(founder, true)
	if err != nil {
		return nil, err
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.founded = append(cs.founded, cluster)
	cs.running.Go(func() { cluster.runControllers(cs.ctx) })
	return node, nil
}

// All returns every cluster ever founded, oldest first, even if its machines
// are gone.
func (cs *Clusters) All() []*Cluster {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Clone(cs.founded)
}

// Stall keeps the pods of every Deployment or DaemonSet of that name from
// starting, as an image that cannot be pulled would.
func (cs *Clusters) Stall(workload string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.stuck[workload] = true
}

func (cs *Clusters) isStalled(workload string) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.stuck[workload]
}

// Close stops the controllers. Nodes are their machines' to stop.
func (cs *Clusters) Close() {
	cs.stop()
	cs.running.Wait()
}
