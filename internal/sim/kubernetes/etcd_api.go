package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	etcdVersion = "3.6.14"
	// etcdTimeout is how long etcd holds a request that needs a leader.
	etcdTimeout = 7 * time.Second
)

// etcdAPI is the gRPC API of one member. Its methods run under the cluster's mutex.
type etcdAPI struct {
	pb.UnimplementedClusterServer
	pb.UnimplementedKVServer
	pb.UnimplementedMaintenanceServer

	node *Node
	etcd *etcd
}

func newEtcdServer(node *Node, transport grpc.ServerOption) *grpc.Server {
	api := &etcdAPI{node: node, etcd: &node.cluster.etcd}
	server := grpc.NewServer(transport, grpc.UnaryInterceptor(api.intercept))
	pb.RegisterClusterServer(server, api)
	pb.RegisterKVServer(server, api)
	pb.RegisterMaintenanceServer(server, api)
	return server
}

// intercept lets a call that finds no leader time out, unless it has asked to fail at once.
func (a *etcdAPI) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	world := a.node.cluster.world
	time.Sleep(world.options.Waits.NodeRoundTrip)
	requiresLeader := slices.Contains(metadata.ValueFromIncomingContext(ctx, rpctypes.MetadataRequireLeaderKey), rpctypes.MetadataHasLeader)
	response, err := a.call(requiresLeader, func() (any, error) { return handle(ctx, request) })
	if requiresLeader || !errors.Is(err, rpctypes.ErrGRPCNoLeader) {
		return response, err
	}
	select {
	case <-time.After(world.scaled(etcdTimeout)):
	case <-ctx.Done():
	}
	return nil, rpctypes.ErrGRPCTimeout
}

func (a *etcdAPI) call(requiresLeader bool, handle func() (any, error)) (any, error) {
	a.node.cluster.mu.Lock()
	defer a.node.cluster.mu.Unlock()
	switch {
	case !a.node.isServing() || !a.etcd.has(a.node):
		return nil, rpctypes.ErrGRPCStopped
	case requiresLeader && a.etcd.leader == nil:
		return nil, rpctypes.ErrGRPCNoLeader
	}
	return handle()
}

// admit refuses a learner's calls, and a call that needs the cluster's agreement while there can be none.
func (a *etcdAPI) admit(needsQuorum bool) error {
	switch {
	case a.etcd.learner == a.node:
		return rpctypes.ErrGRPCNotSupportedForLearner
	case needsQuorum && !a.etcd.hasQuorum():
		return rpctypes.ErrGRPCNoLeader
	}
	return nil
}

func (a *etcdAPI) header() *pb.ResponseHeader {
	return &pb.ResponseHeader{ClusterId: a.etcd.id, MemberId: a.node.member.id, Revision: int64(a.node.cluster.store.revision()), RaftTerm: a.etcd.term}
}

// members are sorted by ID. One that has not started has neither a name nor client URLs.
func (a *etcdAPI) members() (members []*pb.Member) {
	nodes := a.etcd.members()
	slices.SortFunc(nodes, func(a, b *Node) int { return cmp.Compare(a.member.id, b.member.id) })
	for _, node := range nodes {
		member := &pb.Member{ID: node.member.id, PeerURLs: []string{node.url(etcdPeerPort)}, IsLearner: node == a.etcd.learner}
		if !member.IsLearner || node.isServing() {
			member.Name, member.ClientURLs = node.member.name, []string{node.url(EtcdPort)}
		}
		members = append(members, member)
	}
	return members
}

func (n *Node) url(port uint16) string {
	return "https://" + netip.AddrPortFrom(n.config.address(), port).String()
}

func (a *etcdAPI) MemberList(_ context.Context, request *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	if err := a.admit(request.Linearizable); err != nil {
		return nil, err
	}
	return &pb.MemberListResponse{Header: a.header(), Members: a.members()}, nil
}

func (a *etcdAPI) MemberRemove(_ context.Context, request *pb.MemberRemoveRequest) (*pb.MemberRemoveResponse, error) {
	if err := a.admit(true); err != nil {
		return nil, err
	}
	if err := a.node.cluster.removeMemberLocked(a.node, request.ID, a.node.cluster.healthIntervalAgo()); err != nil {
		return nil, err
	}
	return &pb.MemberRemoveResponse{Header: a.header(), Members: a.members()}, nil
}

// Status answers without quorum too, so that it alone says little about health.
func (a *etcdAPI) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	index := uint64(a.node.cluster.store.revision())
	response := &pb.StatusResponse{
		Header: a.header(), Version: etcdVersion, RaftTerm: a.etcd.term, RaftIndex: index, RaftAppliedIndex: index, IsLearner: a.etcd.learner == a.node,
	}
	if a.etcd.leader == nil {
		response.Errors = []string{rpctypes.ErrNoLeader.Error()}
	} else {
		response.Leader = a.etcd.leader.member.id
	}
	return response, nil
}

// Range reads one key, which does not exist, as a health check does.
func (a *etcdAPI) Range(_ context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	switch {
	case len(request.Key) == 0:
		return nil, rpctypes.ErrGRPCEmptyKey
	case len(request.RangeEnd) > 0 || bytes.HasPrefix(request.Key, []byte("/registry/")):
		return nil, status.Error(codes.Unimplemented, "the simulator does not model etcd's keys")
	case !request.Serializable:
		if err := a.admit(true); err != nil {
			return nil, err
		}
	}
	return &pb.RangeResponse{Header: a.header()}, nil
}
