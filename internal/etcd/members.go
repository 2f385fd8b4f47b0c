package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/slipway/slipway/internal/timing"
)

const probeTries = 3

// ErrQuorum is in the chain of Remove's error when it refuses. Members may recover, so it is worth trying again.
var ErrQuorum = errors.New("etcd would lose its quorum")

// Member is one member of etcd.
type Member struct {
	ID uint64
	// Name is empty until the member has started.
	Name string
	// Address is the host of its peer URL.
	Address string
	// Healthy means that it served a read that took a quorum, which a learner never does.
	Learner, Healthy bool
}

type member struct {
	Member
	// endpoint is the host and port of its client URL.
	endpoint string
}

// Members returns the members that the control plane's own knows of, by name. It answers without a quorum too.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	found, err := c.survey(ctx)
	var members []Member
	for _, m := range found {
		members = append(members, m.Member)
	}
	return members, err
}

func (c *Client) survey(ctx context.Context) ([]member, error) {
	local, err := c.connect(localEndpoint)
	if err != nil {
		return nil, err
	}
	listing, cancel := context.WithTimeout(ctx, c.access.Timing.Connect)
	defer cancel()
	answer, err := pb.NewClusterClient(local).MemberList(listing, &pb.MemberListRequest{})
	if err != nil {
		return nil, fmt.Errorf("list etcd's members: %w", err)
	}
	members := make([]member, len(answer.Members))
	var probes sync.WaitGroup
	for i, m := range answer.Members {
		members[i] = member{Member{ID: m.ID, Name: m.Name, Address: first(m.PeerURLs).Hostname(), Learner: m.IsLearner}, first(m.ClientURLs).Host}
		probes.Go(func() { members[i].Healthy = c.probe(ctx, members[i]) })
	}
	probes.Wait()
	// Probes that were cut short say nothing about the members.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return members, nil
}

func first(urls []string) *url.URL {
	for _, text := range urls {
		if parsed, err := url.Parse(text); err == nil {
			return parsed
		}
	}
	return &url.URL{}
}

func (c *Client) probe(ctx context.Context, m member) bool {
	if m.endpoint == "" || m.Learner {
		return false
	}
	connection, err := c.connect(m.endpoint)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, c.access.Timing.Connect)
	defer cancel()
	// A member that is taken for dead may be replaced, so an election or a slow line must not be enough.
	for try := 1; ; try++ {
		answer, err := pb.NewKVClient(connection).Range(ctx, &pb.RangeRequest{Key: []byte("health")})
		if err == nil {
			// Another server may have been given a dead member's address.
			return answer.GetHeader().GetMemberId() == m.ID
		}
		if try == probeTries || timing.Sleep(ctx, c.access.Timing.FirstRetry) != nil {
			return false
		}
	}
}

// Remove takes out the member with a peer address, if there is one, unless the healthy voters that remain would be no quorum.
// A removed member stops answering, so reach etcd through a control plane that stays.
func (c *Client) Remove(ctx context.Context, address string) error {
	var outcome error
	err := timing.Poll(ctx, c.access.Timing.FirstRetry, c.access.Timing.Busy, func() error {
		// etcd says this until its members have been connected for five seconds, so after every join.
		if outcome = c.remove(ctx, address); errors.Is(outcome, rpctypes.ErrUnhealthy) {
			return outcome
		}
		return nil
	})
	if err := cmp.Or(err, outcome); err != nil {
		return fmt.Errorf("remove the etcd member at %s: %w", address, err)
	}
	return nil
}

func (c *Client) remove(ctx context.Context, address string) error {
	members, err := c.survey(ctx)
	i := slices.IndexFunc(members, func(m member) bool { return m.Address == address })
	if err != nil || i < 0 {
		return err
	}
	leaver := members[i]
	voters := slices.DeleteFunc(members, func(m member) bool { return m.Learner || m.ID == leaver.ID })
	healthy := slices.DeleteFunc(slices.Clone(voters), func(m member) bool { return !m.Healthy })
	if len(healthy) <= len(voters)/2 {
		return fmt.Errorf("%w: %d of the %d voters that would remain are healthy", ErrQuorum, len(healthy), len(voters))
	}
	heir := healthy[0]
	if leaver.Healthy {
		c.abdicate(ctx, leaver, heir)
	}
	// A member that is asked to remove itself may stop before it answers.
	connection, err := c.connect(heir.endpoint)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.access.Timing.Request)
	defer cancel()
	_, err = pb.NewClusterClient(connection).MemberRemove(ctx, &pb.MemberRemoveRequest{ID: leaver.ID})
	if err = rpctypes.Error(err); errors.Is(err, rpctypes.ErrMemberNotFound) {
		return nil
	}
	return err
}

// abdicate spares the cluster an election. A member that does not lead refuses, and no failure costs more than that election.
func (c *Client) abdicate(ctx context.Context, leaver, heir member) {
	ctx, cancel := context.WithTimeout(ctx, c.access.Timing.Survey)
	defer cancel()
	if connection, err := c.connect(leaver.endpoint); err == nil {
		_, _ = pb.NewMaintenanceClient(connection).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: heir.ID})
	}
}

// Votes reports whether one of the members is healthy and at the address.
func Votes(members []Member, address string) bool {
	return slices.ContainsFunc(members, func(m Member) bool { return m.Healthy && m.Address == address })
}
