// Package activities has the steps of an operation. Each is safe to run twice and to die halfway.
package activities

import (
	"context"
	"net"

	"go.temporal.io/sdk/activity"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

// Activities is what the steps share. All its exported methods are activities.
type Activities struct {
	Key   *secret.Key
	Cache catalog.Cache
	// OwnSettings are for a cluster that was started with none, straight from Temporal.
	OwnSettings func() (state.Settings, error)

	projects cloud.Projects
	tunnels  remote.Tunnels
}

// OnNode is the input of a step that concerns one node.
type OnNode struct {
	Cluster state.Cluster `json:"cluster"`
	Node    state.Node    `json:"node"`
}

// hetzner opens the cluster's share of its project.
func (a *Activities) hetzner(ctx context.Context, c state.Cluster) (cloud.Cluster, error) {
	project, err := a.projects.Open(a.Key, c.Settings)
	cluster := project.Cluster(c)
	cluster.Repeat = activity.GetInfo(ctx).Attempt > 1
	return cluster, err
}

// login is how to reach a node once it has its lasting host key.
type login struct {
	remote.Target
	os                        nodeos.OS
	key, firstKey, lastingKey secret.SSHKey
}

func (a *Activities) login(c state.Cluster, node state.Node) (login, error) {
	os, err := nodeos.For(c.Machine(node).Family)
	if err != nil {
		return login{}, err
	}
	secrets := secret.Opener{Key: a.Key}
	seed := secrets.Open(c.Keys.SSHSeed)
	l := login{os: os, key: state.LoginKey(seed)}
	l.firstKey, l.lastingKey = node.HostKeys(seed)
	l.Target = remote.Target{
		Address:  net.JoinHostPort(node.PublicIPv4, "22"),
		User:     os.User(),
		Key:      l.key.Signer(),
		HostKeys: []ssh.PublicKey{l.lastingKey.Signer().PublicKey()},
		Proxy:    secrets.Open(c.Settings.Proxy),
		Timing:   c.Settings.Timing(),
	}
	return l, secrets.Err
}

// withKube calls use with the API of one control plane, reached through SSH.
func (a *Activities) withKube(c state.Cluster, controlPlane state.Node, use func(*kube.Client) error) error {
	login, err := a.login(c, controlPlane)
	if err != nil {
		return err
	}
	admin, _, err := state.IssueAdmin(a.Key, c.Keys.ClientCA, "slipway-worker", login.Timing.Attempt)
	if err != nil {
		return err
	}
	tunnel := a.tunnels.Through(login.Target)
	defer tunnel.Release()
	client, err := kube.New(kube.Access{Dial: tunnel.DialContext, ServerCA: c.Keys.ServerCA, Admin: admin, Timing: login.Timing})
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}
