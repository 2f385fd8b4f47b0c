package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/etcd"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

func (a *Activities) withEtcd(ctx context.Context, in InCluster, use func(*etcd.Client) error) error {
	return a.inside(ctx, in, func(s *access.Session) error {
		store, err := s.Etcd()
		if err != nil {
			return err
		}
		defer store.Close()
		return use(store)
	})
}

// RetireControlPlane takes a control plane out of the load balancer, and readies it for leaving etcd.
// One that does not answer is about to lose its server anyway.
func (a *Activities) RetireControlPlane(ctx context.Context, in OnNode) error {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return err
	}
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return err
	}
	if retire := d.Retire(); retire != "" {
		_, _ = a.query(ctx, in, retire)
	}
	return hetzner.Unbalance(ctx, in.Node)
}

// LeaveEtcd removes the members of these nodes.
func (a *Activities) LeaveEtcd(ctx context.Context, in Nodes) error {
	return a.withEtcd(ctx, in.InCluster, func(store *etcd.Client) error {
		for _, node := range in.Nodes {
			// Hetzner gives a deleted server's address to the next.
			if !hasAddress(in.ControlPlanes, node.PrivateIPv4) {
				if err := store.Remove(ctx, node.PrivateIPv4); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// AwaitEtcd waits until etcd's members are exactly the control planes, and all are healthy. The Nodes are
// half way in, and may be members or not. A dead member that belongs to no node is removed.
func (a *Activities) AwaitEtcd(ctx context.Context, in Nodes) error {
	t := in.Cluster.Settings.Timing()
	err := a.withEtcd(ctx, in.InCluster, func(store *etcd.Client) error {
		return timing.Poll(ctx, t.NodePoll, t.Start, func() error { return checkMembers(ctx, store, in) })
	})
	if errors.Is(err, timing.ErrDeadline) {
		return fault.Permanentf("Bring that control plane back, or swap it with `slipway replace`.", "%w", err)
	}
	return err
}

func checkMembers(ctx context.Context, store *etcd.Client, in Nodes) error {
	members, err := store.Members(ctx)
	if err != nil {
		return err
	}
	for _, node := range in.ControlPlanes {
		if !etcd.Votes(members, node.PrivateIPv4) {
			return fmt.Errorf("etcd has no healthy member on %s", node.Name)
		}
	}
	for _, m := range members {
		if hasAddress(in.ControlPlanes, m.Address) || hasAddress(in.Nodes, m.Address) {
			continue
		}
		if m.Healthy {
			return fmt.Errorf("etcd has a member %s at %s that is none of the control planes", m.Name, m.Address)
		}
		if err := store.Remove(ctx, m.Address); err != nil {
			return err
		}
	}
	return nil
}

func hasAddress(nodes []state.Node, address string) bool {
	return slices.ContainsFunc(nodes, func(n state.Node) bool { return n.PrivateIPv4 == address })
}
