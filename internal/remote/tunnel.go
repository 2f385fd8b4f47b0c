package remote

import (
	"context"
	"net"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/singleflight"
)

// Tunnels shares one SSH connection among all who tunnel through a node, since sshd turns away a crowd
// of logins. The zero value is ready to use.
type Tunnels struct {
	mu   sync.Mutex
	open map[string]*Tunnel
}

// Tunnel dials from a node. It logs in when first used, and again after a lost connection.
type Tunnel struct {
	tunnels *Tunnels
	target  Target
	login   singleflight.Group
	// users and host are guarded by the mutex of tunnels.
	users int
	host  *Host
}

// Through returns the tunnel through a node. The caller must Release it.
func (ts *Tunnels) Through(t Target) *Tunnel {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.open == nil {
		ts.open = map[string]*Tunnel{}
	}
	tunnel, ok := ts.open[t.identity()]
	if !ok {
		tunnel = &Tunnel{tunnels: ts, target: t}
		ts.open[t.identity()] = tunnel
	}
	tunnel.users++
	return tunnel
}

// identity tells apart two servers that have had the same address.
func (t Target) identity() string {
	parts := []string{t.Address}
	for _, key := range t.HostKeys {
		parts = append(parts, ssh.FingerprintSHA256(key))
	}
	return strings.Join(parts, " ")
}

// Release closes the connection once its last user is done.
func (t *Tunnel) Release() {
	t.tunnels.mu.Lock()
	defer t.tunnels.mu.Unlock()
	if t.users--; t.users > 0 {
		return
	}
	delete(t.tunnels.open, t.target.identity())
	if t.host != nil {
		t.host.Close()
	}
}

// DialContext connects to an address as the node sees it.
func (t *Tunnel) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	// Others wait on the same login, so one caller's cancellation must not end it.
	case login := <-t.login.DoChan("", func() (any, error) { return t.connected(context.WithoutCancel(ctx)) }):
		if login.Err != nil {
			return nil, login.Err
		}
		return login.Val.(*Host).client.DialContext(ctx, network, address)
	}
}

func (t *Tunnel) connected(ctx context.Context) (*Host, error) {
	t.tunnels.mu.Lock()
	host := t.host
	t.tunnels.mu.Unlock()
	if host != nil && !host.isClosed() {
		return host, nil
	}
	host, err := Dial(ctx, t.target)
	if err != nil {
		return nil, err
	}
	t.tunnels.mu.Lock()
	defer t.tunnels.mu.Unlock()
	if t.host = host; t.users == 0 {
		host.Close()
	}
	return host, nil
}
