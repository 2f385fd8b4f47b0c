package etcd_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/etcd"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/vnet"
	"github.com/slipway/slipway/internal/timing"
)

// A world's control planes are cp-1 at 10.0.0.1 and so on. The client goes through cp-1.
type world struct {
	*testing.T
	access   etcd.Access
	client   *etcd.Client
	network  *vnet.Network
	clusters *kubernetes.Clusters
	cluster  *kubernetes.Cluster
	nodes    map[int]*kubernetes.Node
}

func newWorld(t *testing.T, size int) *world {
	t.Parallel()
	w := &world{T: t, network: vnet.New(nil), clusters: kubernetes.New(kubernetes.Options{Speed: 20}), nodes: map[int]*kubernetes.Node{}}
	t.Cleanup(w.clusters.Close)
	ca, founder := secret.NewAuthority("etcd"), w.machine(1)
	node, err := w.clusters.Found(kubernetes.ClusterConfig{
		Distribution: kubernetes.K3s, Token: "secret", EtcdCA: kubernetes.KeyPair{Certificate: []byte(ca.Public), Key: []byte(ca.Private)},
	}, founder)
	require.NoError(t, err)
	w.cluster, w.nodes[1] = node.Cluster(), node
	w.start(1)
	for i := 2; i <= size; i++ {
		w.admit(i)
		w.start(i)
	}

	pair, _, err := secret.IssueClient(ca, "slipway", "", time.Hour)
	require.NoError(t, err)
	w.access = etcd.Access{CA: ca.Public, Client: pair, Timing: timing.New(0.05), Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
		return founder.Host.Dial(ctx, netip.MustParseAddrPort(address))
	}}
	w.access.Timing.Connect = 20 * time.Second
	w.client = etcd.New(w.access)
	t.Cleanup(w.client.Close)
	return w
}

func address(i int) string { return fmt.Sprint("10.0.0.", i) }

func (w *world) machine(i int) kubernetes.NodeConfig {
	private := netip.MustParseAddr(address(i))
	host := w.network.NewHost(vnet.Addresses{Public: netip.MustParseAddr(fmt.Sprint("127.1.0.", i)), Private: private, NetworkID: 1})
	host.Up()
	w.Cleanup(host.Remove)
	return kubernetes.NodeConfig{Name: fmt.Sprint("cp-", i), Version: "v1.33.4", Host: host, Address: private}
}

// admit adds a learner, which votes once it has started.
func (w *world) admit(i int) {
	join := kubernetes.JoinConfig{Distribution: kubernetes.K3s, Server: address(1) + ":6443", Token: "secret", ControlPlane: true}
	node, err := w.clusters.Join(w.Context(), join, w.machine(i))
	require.NoError(w, err)
	w.nodes[i] = node
}

func (w *world) start(i int) { require.NoError(w, w.nodes[i].Start(w.Context())) }

func (w *world) remove(i int) error { return w.client.Remove(w.Context(), address(i)) }

// requireHealth checks the health of each member, in the order of their names, and that the rest of Member is etcd's own.
func (w *world) requireHealth(want ...bool) {
	w.Helper()
	members, err := w.client.Members(w.Context())
	require.NoError(w, err)
	peers, health := map[uint64]string{}, []bool{}
	for _, member := range members {
		peers[member.ID], health = "https://"+member.Address+":2380", append(health, member.Healthy)
	}
	require.Equal(w, want, health)
	for _, member := range w.cluster.EtcdMembers() {
		require.Equal(w, member.PeerURL, peers[member.ID])
	}
}

func TestMembersFollowsFailureAndRecovery(t *testing.T) {
	w := newWorld(t, 3)
	w.requireHealth(true, true, true)
	w.nodes[2].Stop()
	w.requireHealth(true, false, true)
	w.nodes[3].Stop()
	w.requireHealth(false, false, false)
	w.start(2)
	w.start(3)
	w.requireHealth(true, true, true)
}

func TestShrinkToOneRightAfterTheJoins(t *testing.T) {
	w := newWorld(t, 3)
	for _, i := range []int{3, 3, 2} {
		require.NoError(t, w.remove(i))
	}
	require.ErrorIs(t, w.remove(1), etcd.ErrQuorum)
	require.Equal(t, []string{"cp-1"}, w.cluster.Members())
	require.False(t, w.cluster.LostQuorum())
}

func TestALiveMemberStaysWhileAnotherIsDead(t *testing.T) {
	w := newWorld(t, 3)
	w.nodes[3].Stop()
	require.ErrorIs(t, w.remove(2), etcd.ErrQuorum)
	require.NoError(t, w.remove(3))
	require.Equal(t, []string{"cp-1", "cp-2"}, w.cluster.Members())
	require.False(t, w.cluster.LostQuorum())
}

func TestRemoveTheLeaderThroughItself(t *testing.T) {
	w := newWorld(t, 2)
	require.NoError(t, w.remove(1))
	require.Equal(t, []string{"cp-2"}, w.cluster.Members())
}

func TestRemoveALearnerThatNeverStarted(t *testing.T) {
	w := newWorld(t, 1)
	w.admit(2)
	members, err := w.client.Members(t.Context())
	require.NoError(t, err)
	require.Contains(t, members, etcd.Member{ID: w.cluster.EtcdMembers()[1].ID, Address: address(2), Learner: true})

	require.NoError(t, w.remove(2))
	w.requireHealth(true)
}

func TestAnotherClustersEtcdIsNotTrusted(t *testing.T) {
	w := newWorld(t, 1)
	w.access.CA = secret.NewAuthority("other").Public
	client := etcd.New(w.access)
	defer client.Close()
	_, err := client.Members(t.Context())
	require.ErrorContains(t, err, "unknown authority")
}
