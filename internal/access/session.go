package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/etcd"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

const workerUser = "slipway-worker"

// Door opens sessions. Those through one node share a connection.
type Door struct {
	Key     *secret.Key
	tunnels remote.Tunnels
}

// Session is an administrator's way into a cluster through one control plane. Its certificates last for one attempt at a step.
type Session struct {
	*kube.Client
	// Via is that control plane.
	Via state.Node

	key     *secret.Key
	cluster state.Cluster
	tunnel  *remote.Tunnel
}

// Through returns a session, which connects when first used. The caller must Close it.
func (d *Door) Through(c state.Cluster, controlPlane state.Node) (*Session, error) {
	login, err := To(d.Key, c, controlPlane)
	if err != nil {
		return nil, err
	}
	admin, _, err := state.IssueAdmin(d.Key, c.Keys.ClientCA, workerUser, login.Timing.Attempt)
	if err != nil {
		return nil, err
	}
	s := &Session{Via: controlPlane, key: d.Key, cluster: c, tunnel: d.tunnels.Through(login.Target)}
	if s.Client, err = kube.New(kube.Access{Dial: s.tunnel.DialContext, ServerCA: c.Keys.ServerCA, Admin: admin, Timing: login.Timing}); err != nil {
		s.tunnel.Release()
		return nil, err
	}
	return s, nil
}

// Any returns a session through the control plane whose API is first to say that it is ready.
func (d *Door) Any(ctx context.Context, c state.Cluster, controlPlanes []state.Node) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Settings.Timing().Connect)
	defer cancel()
	sessions, failures := make(chan *Session), make(chan error, len(controlPlanes))
	for _, node := range controlPlanes {
		go func() {
			s, err := d.ready(ctx, c, node)
			if err == nil {
				select {
				case sessions <- s:
					return
				case <-ctx.Done():
					s.Close()
					err = ctx.Err()
				}
			}
			failures <- fmt.Errorf("%s: %w", node.Name, err)
		}()
	}
	err := errors.New("the cluster has none")
	for range controlPlanes {
		select {
		case s := <-sessions:
			return s, nil
		case err = <-failures:
		}
	}
	return nil, err
}

func (d *Door) ready(ctx context.Context, c state.Cluster, node state.Node) (*Session, error) {
	s, err := d.Through(c, node)
	if err != nil {
		return nil, err
	}
	if err := s.CheckAPI(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Etcd returns a client of the cluster's etcd. The caller must Close it.
func (s *Session) Etcd() (*etcd.Client, error) {
	d, err := distro.For(s.cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return nil, err
	}
	secrets, t := secret.Opener{Key: s.key}, s.cluster.Settings.Timing()
	authority := secrets.OpenPair(s.cluster.Keys.ControlPlane.Authorities[d.Traits().EtcdCA])
	if secrets.Err != nil {
		return nil, secrets.Err
	}
	client, _, err := secret.IssueClient(authority, workerUser, "system:masters", t.Attempt)
	return etcd.New(etcd.Access{Dial: s.tunnel.DialContext, CA: authority.Public, Client: client, Timing: t}), err
}

// Close ends the session.
func (s *Session) Close() {
	s.Client.Close()
	s.tunnel.Release()
}
