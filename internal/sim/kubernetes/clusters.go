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
// [ErrUnavailable]. This package plays rollout, drain and node_round_trip.
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/vnet"
)

// ErrUnavailable marks a failure that the real programs wait out: an API that
// does not answer, etcd without quorum, or another member still joining.
var ErrUnavailable = errors.New("the cluster is unavailable")

// Options are what the clusters of one world have in common.
type Options struct {
	// Waits are already divided by the world's speed.
	Waits latency.Profile
	// Speed divides Kubernetes' own timeouts. Zero means 1.
	Speed float64
	// Cloud is what Hetzner's controllers talk to. Without it they never start.
	Cloud Cloud
	// SizeOf says how big the machine at some addresses is. Without it, each has 2 cores and 4 GB.
	SizeOf func(vnet.Addresses) Size
}

// Size is what a server type offers.
type Size struct {
	Cores    int
	MemoryGB float64
}

// Cloud is the Hetzner API, as the controllers inside a cluster use it.
type Cloud interface {
	http.Handler
	FindServer(token, name string) (hetzner.Machine, error)
	FindNetwork(token, idOrName string) (int64, error)
}

// Clusters are all the clusters of one world.
type Clusters struct {
	options Options
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	founded []*Cluster
	stalled map[string]bool // by workload name
}

// New returns a world with no cluster in it.
func New(options Options) *Clusters {
	ctx, stop := context.WithCancel(context.Background())
	return &Clusters{options: options, ctx: ctx, stop: stop, stalled: map[string]bool{}}
}

// Found makes a new cluster, whose only etcd member is the returned node.
func (cs *Clusters) Found(config ClusterConfig, founder NodeConfig) (*Node, error) {
	cluster, err := newCluster(cs, config, founder.Version)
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
	cs.stalled[workload] = true
}

func (cs *Clusters) isStalled(workload string) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.stalled[workload]
}

// scaled returns how long one of Kubernetes' own timeouts lasts in this world.
func (cs *Clusters) scaled(d time.Duration) time.Duration {
	return latency.Scale(d, cmp.Or(cs.options.Speed, 1))
}

// pollInterval is how often controllers and kubelets try again. Its floor keeps a fast world from spinning.
func (cs *Clusters) pollInterval() time.Duration {
	return max(cs.scaled(5*time.Second), 20*time.Millisecond)
}

// Close stops the controllers. Nodes are their machines' to stop.
func (cs *Clusters) Close() {
	cs.stop()
	cs.running.Wait()
}
