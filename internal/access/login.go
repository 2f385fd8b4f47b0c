// Package access turns a cluster's record and sealing key into ways in: SSH to a node, and through that, Kubernetes and etcd.
package access

import (
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

// Login is how to reach a node once it has its lasting host key.
type Login struct {
	remote.Target
	OS                                   nodeos.OS
	OwnKey, FirstHostKey, LastingHostKey secret.SSHKey
}

// To returns the login on a node.
func To(key *secret.Key, c state.Cluster, node state.Node) (Login, error) {
	os, err := nodeos.For(node.Family)
	if err != nil {
		return Login{}, err
	}
	secrets := secret.Opener{Key: key}
	seed := secrets.Open(c.Keys.SSHSeed)
	l := Login{OS: os, OwnKey: state.LoginKey(seed)}
	l.FirstHostKey, l.LastingHostKey = node.HostKeys(seed)
	l.Target = remote.Target{
		Address:  sshAddress(node),
		User:     os.User(),
		Keys:     []ssh.Signer{l.OwnKey.Signer()},
		HostKeys: []ssh.PublicKey{l.LastingHostKey.Signer().PublicKey()},
		Proxy:    secrets.Open(c.Settings.Proxy),
		Timing:   c.Settings.Timing(),
	}
	return l, secrets.Err
}

// AllowFirstHostKey is for a node whose first login may not have replaced that key yet.
func (l *Login) AllowFirstHostKey() {
	l.HostKeys = append(l.HostKeys, l.FirstHostKey.Signer().PublicKey())
}

func sshAddress(node state.Node) string { return net.JoinHostPort(node.PublicIPv4, "22") }
