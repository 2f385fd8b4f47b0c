package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

// Status is what scripts read from `slipway status -o json`.
type Status struct {
	Name, ID, Phase, Version, Location, Endpoint string

	Operation, LastOperation *Operation
	Pools                    []Pool
	Requests                 Requests
	Warnings                 []string

	Upgrades                           Upgrades
	NewestBackup, CertificatesExpireAt time.Time
}

// Upgrades is the maintenance window and the last upgrade.
type Upgrades struct {
	Schedule string
	NextRun  time.Time
	Paused   bool
	Missed   int
	Last     struct {
		Upgrade struct {
			To        string
			Postponed bool
		}
	}
}

// Operation is one that runs or has run.
type Operation struct{ Kind, Step string }

// Requests accounts for the signals and updates.
type Requests struct {
	Received, Applied, Superseded, Refused, Failed, Cancelled int
}

// Settled counts the requests that have their verdict.
func (r Requests) Settled() int { return r.Applied + r.Superseded + r.Refused + r.Failed + r.Cancelled }

// Pool is one pool of a [Status].
type Pool struct {
	Name, Role   string
	Count, Ready int
	Nodes        []Node
}

// Node is one node of a [Pool].
type Node struct {
	Name, Phase, Version    string
	Type, Location          string
	ServerID                int64
	PublicIPv4, PrivateIPv4 string
	RebootPending           bool
}

// Nodes returns those of all pools.
func (s Status) Nodes() (nodes []Node) {
	for _, pool := range s.Pools {
		nodes = append(nodes, pool.Nodes...)
	}
	return nodes
}

// Pool returns the pool of that name.
func (s Status) Pool(name string) Pool {
	for _, pool := range s.Pools {
		if pool.Name == name {
			return pool
		}
	}
	return Pool{}
}

// Node returns the full name of a node such as "web-1".
func (w *World) Node(short string) string { return w.Name + "-" + short }

// Servers returns the IDs of the cluster's servers, by names such as "web-1".
func (w *World) Servers() map[string]int64 {
	servers := map[string]int64{}
	for _, server := range w.Owned("server") {
		servers[strings.TrimPrefix(server.Name, w.Name+"-")] = server.ID
	}
	return servers
}

// RequireServers requires the cluster to have exactly the servers with these names.
func (w *World) RequireServers(short ...string) {
	w.t.Helper()
	require.ElementsMatch(w.t, short, slices.Collect(maps.Keys(w.Servers())), "servers")
}

// Status asks slipway about the cluster.
func (w *World) Status() Status {
	w.t.Helper()
	return JSON[Status](w.Must("status", w.Name, "-o", "json"))
}

// Kubernetes returns the simulated cluster that was founded last with nodes of this name.
func (w *World) Kubernetes() *kubernetes.Cluster {
	w.t.Helper()
	for _, cluster := range slices.Backward(w.Clusters.All()) {
		if slices.ContainsFunc(cluster.Members(), func(member string) bool { return strings.HasPrefix(member, w.Name+"-") }) {
			return cluster
		}
	}
	w.t.Fatalf("no cluster %s has been founded", w.Name)
	return nil
}

// Apply does what kubectl apply would.
func (w *World) Apply(manifests string) {
	w.t.Helper()
	require.NoError(w.t, w.Kubernetes().Apply(manifests))
}

// RequireRunning requires slipway, Hetzner, Kubernetes and etcd to agree on a
// healthy cluster of this size, with no server to spare.
func (w *World) RequireRunning(controlPlanes, workers int) Status {
	w.t.Helper()
	// Kubernetes comes first: what is not ready when a command ends might be so a moment later.
	cluster := w.Kubernetes()
	ready := cluster.ReadyNodes()
	w.requireRolledOut(cluster)
	require.NoError(w.t, cluster.UnsupportedSkew())

	status := w.Status()
	require.Equal(w.t, "running", status.Phase)
	require.Nil(w.t, status.Operation)
	var names, members []string
	recorded := map[string]int64{}
	for _, pool := range status.Pools {
		require.Equal(w.t, pool.Count, pool.Ready, "ready nodes of pool %s", pool.Name)
		for _, node := range pool.Nodes {
			names, recorded[node.Name] = append(names, node.Name), node.ServerID
			if pool.Role == "control-plane" {
				members = append(members, node.Name)
			}
		}
	}
	require.Len(w.t, members, controlPlanes, "control planes")
	require.Len(w.t, names, controlPlanes+workers, "nodes")
	require.ElementsMatch(w.t, names, ready, "Ready nodes")
	require.ElementsMatch(w.t, members, cluster.Members(), "etcd's members")

	servers := map[string]int64{}
	for _, server := range w.Owned("server") {
		servers[server.Name] = server.ID
	}
	require.Equal(w.t, recorded, servers, "servers")
	for _, node := range kubernetes.List[*corev1.Node](cluster) {
		require.Equal(w.t, fmt.Sprintf("hcloud://%d", servers[node.Name]), node.Spec.ProviderID, "the server of Node %s", node.Name)
	}
	return status
}

func (w *World) requireRolledOut(cluster *kubernetes.Cluster) {
	w.t.Helper()
	for _, d := range kubernetes.List[*appsv1.Deployment](cluster) {
		require.Equal(w.t, *d.Spec.Replicas, d.Status.ReadyReplicas, "ready pods of %s", d.Name)
	}
	for _, d := range kubernetes.List[*appsv1.DaemonSet](cluster) {
		require.Equal(w.t, d.Status.DesiredNumberScheduled, d.Status.NumberReady, "ready pods of %s", d.Name)
	}
}
