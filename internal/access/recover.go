package access

import (
	"context"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/handover"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

// ReadRecord reads a control plane's copy of the record with the user's own keys. The account has only an ID and settings.
// No host key is known yet. Nothing secret is sent, and the takeover trusts only the keys that follow from the record.
func ReadRecord(ctx context.Context, key *secret.Key, account state.Cluster, controlPlanes []state.Node, own []ssh.Signer) (r state.Record, err error) {
	proxy, err := key.Open(account.Settings.Proxy)
	if err != nil {
		return r, err
	}
	for _, node := range controlPlanes {
		for _, user := range nodeos.Users() {
			target := remote.Target{Address: sshAddress(node), User: user, Keys: own, Unpinned: true, Proxy: proxy, Timing: account.Settings.Timing()}
			if r, err = readRecord(ctx, key, account, target); err == nil {
				return r, nil
			}
		}
	}
	return r, err
}

func readRecord(ctx context.Context, key *secret.Key, account state.Cluster, target remote.Target) (state.Record, error) {
	host, err := remote.Dial(ctx, target)
	if err != nil {
		return state.Record{}, err
	}
	defer host.Close()
	text, err := host.Query(ctx, handover.ReadFromNode())
	if err != nil {
		return state.Record{}, err
	}
	return handover.FromNode(key, text, account.ID, account.Settings)
}
