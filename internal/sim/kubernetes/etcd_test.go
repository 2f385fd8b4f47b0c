package kubernetes_test

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/vnet"
)

// etcd connects to a member from its own machine, with a certificate of the signer.
func (w *world) etcd(node string, signer *kubernetes.KeyPair) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(credentials.NewTLS(w.credentials("localhost", w.config.EtcdCA, signer, ""))),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return w.configs[node].Host.Dial(ctx, netip.AddrPortFrom(vnet.Loopback, kubernetes.EtcdPort))
		}))
	require.NoError(w, err)
	w.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (w *world) readHealth(conn *grpc.ClientConn) error {
	_, err := pb.NewKVClient(conn).Range(w.Context(), &pb.RangeRequest{Key: []byte("health")})
	return err
}

func (w *world) removeMember(conn *grpc.ClientConn, member kubernetes.Member) error {
	_, err := pb.NewClusterClient(conn).MemberRemove(w.Context(), &pb.MemberRemoveRequest{ID: member.ID})
	return err
}

func withThreeMembers(t *testing.T, distribution kubernetes.Distribution) *world {
	w := newWorld(t, distribution).found()
	w.join(w.machine("cp-2"), w.machine("cp-3"))
	return w
}

func TestEtcdListsItsMembersToItsOwnClients(t *testing.T) {
	for distribution, name := range map[kubernetes.Distribution]string{kubernetes.K3s: `^cp-1-[0-9a-f]{8}$`, kubernetes.Kubeadm: `^cp-1$`} {
		t.Run(string(distribution), func(t *testing.T) {
			w := newWorld(t, distribution).found()
			require.Error(t, w.readHealth(w.etcd("cp-1", nil)))
			require.Error(t, w.readHealth(w.etcd("cp-1", &w.config.ClientCA)))
			_, err := w.clusters.Join(t.Context(), w.joinConfig(true), w.machine("cp-2"))
			require.NoError(t, err)

			list, err := pb.NewClusterClient(w.etcd("cp-1", &w.config.EtcdCA)).MemberList(t.Context(), &pb.MemberListRequest{Linearizable: true})
			require.NoError(t, err)
			voter, learner := list.Members[0], list.Members[1]
			if voter.IsLearner {
				voter, learner = learner, voter
			}
			require.Regexp(t, name, voter.Name)
			require.Equal(t, []string{"https://" + w.configs["cp-1"].Address.String() + ":2380"}, voter.PeerURLs)
			require.True(t, learner.IsLearner)
			require.Empty(t, learner.Name)
		})
	}
}

func TestEtcdGuardsItsQuorum(t *testing.T) {
	w := withThreeMembers(t, kubernetes.Kubeadm)
	conn, members := w.etcd("cp-1", &w.config.EtcdCA), w.cluster.EtcdMembers()
	w.nodes["cp-3"].Stop()
	require.False(t, w.cluster.EtcdMembers()[2].Healthy)
	require.ErrorIs(t, w.removeMember(conn, members[1]), rpctypes.ErrGRPCUnhealthy)
	require.NoError(t, w.removeMember(conn, members[2]))
	require.ErrorIs(t, w.removeMember(conn, members[2]), rpctypes.ErrGRPCMemberNotFound)
	require.ErrorIs(t, w.nodes["cp-3"].Start(t.Context()), kubernetes.ErrRemoved)
	require.NoError(t, w.readHealth(conn))
	require.False(t, w.cluster.LostQuorum())

	w.nodes["cp-2"].Stop()
	require.ErrorIs(t, w.readHealth(conn), rpctypes.ErrGRPCTimeout)
	require.ErrorIs(t, w.removeMember(conn, members[1]), rpctypes.ErrGRPCTimeout)
	status, err := pb.NewMaintenanceClient(conn).Status(t.Context(), &pb.StatusRequest{})
	require.NoError(t, err)
	require.Zero(t, status.Leader)

	require.NoError(t, w.nodes["cp-2"].Start(t.Context()))
	require.True(t, w.cluster.LostQuorum())
	w.eventually("the peer has been back for long enough", func() bool { return w.removeMember(conn, members[1]) == nil })
	require.ErrorIs(t, w.removeMember(conn, members[0]), rpctypes.ErrGRPCMemberNotEnoughStarted)
}

func TestRemovedMemberStopsServing(t *testing.T) {
	w := withThreeMembers(t, kubernetes.Kubeadm)
	conn, first := w.etcd("cp-2", &w.config.EtcdCA), w.cluster.EtcdMembers()[0]
	w.eventually("the member is removed", func() bool { return w.removeMember(conn, first) == nil })
	<-w.nodes["cp-1"].Removed()
	require.Error(t, w.readHealth(w.etcd("cp-1", &w.config.EtcdCA)))
	require.Equal(t, http.StatusInternalServerError, w.status(w.admin(), "GET", "/readyz"))
	require.True(t, w.cluster.EtcdMembers()[0].Leader)
	require.False(t, w.cluster.LostQuorum())
}

func TestK3sHoldsANodeUntilItsMemberMayGo(t *testing.T) {
	w := withThreeMembers(t, kubernetes.K3s)
	w.nodes["cp-3"].Stop()
	require.NoError(t, w.core().Nodes().Delete(t.Context(), "cp-2", metav1.DeleteOptions{}))
	w.eventually("time has passed", func() bool { return len(w.taints("cp-3")) == 3 })
	require.Len(t, w.cluster.Members(), 3)
	require.NotNil(t, w.node("cp-2").DeletionTimestamp)

	_, err := w.core().Nodes().Patch(t.Context(), "cp-3", types.MergePatchType,
		[]byte(`{"metadata":{"annotations":{"etcd.k3s.cattle.io/remove":"true"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	w.awaitGone("cp-2")
	require.Equal(t, []string{"cp-1"}, w.cluster.Members())
	require.Contains(t, w.node("cp-3").Annotations["etcd.k3s.cattle.io/removed-node-name"], "cp-3-")
}
