// Package remote reaches nodes over SSH: pinned host keys, scripts and tunnels.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"

	"github.com/slipway/slipway/internal/timing"
)

// ErrWrongHostKey means that something other than the node answered at its address.
var ErrWrongHostKey = errors.New("the host key is not the pinned one")

// Target is a login on a node.
type Target struct {
	// Address is host:port.
	Address string
	User    string
	Keys    []ssh.Signer
	// HostKeys are the keys that the node may show. With none, no login succeeds unless Unpinned is set.
	HostKeys []ssh.PublicKey
	// Unpinned accepts any host key. It is for a host whose key cannot be known, which is sent nothing secret.
	Unpinned bool
	// Proxy is a SOCKS5 URL, or empty.
	Proxy  string
	Timing timing.Timing
}

// Host is a logged-in connection.
type Host struct {
	client *ssh.Client
	target Target
	closed chan struct{}
}

// Dial logs in once.
func Dial(ctx context.Context, t Target) (*Host, error) {
	ctx, cancel := context.WithTimeout(ctx, t.Timing.Connect)
	defer cancel()
	conn, err := t.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("no connection to %s: %w", t.Address, err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	config := &ssh.ClientConfig{User: t.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(t.Keys...)}, HostKeyCallback: t.checkHostKey}
	if !t.Unpinned {
		config.HostKeyAlgorithms = []string{ssh.KeyAlgoED25519}
	}
	session, channels, requests, err := ssh.NewClientConn(conn, t.Address, config)
	if err != nil {
		return nil, fmt.Errorf("no login as %s at %s: %w", t.User, t.Address, err)
	}
	h := &Host{client: ssh.NewClient(session, channels, requests), target: t, closed: make(chan struct{})}
	go func() {
		_ = h.client.Wait()
		close(h.closed)
	}()
	go h.keepAlive()
	return h, nil
}

// Await logs in as soon as the node lets it, for as long as a boot may take.
func Await(ctx context.Context, t Target) (h *Host, err error) {
	err = timing.Poll(ctx, t.Timing.NodePoll, t.Timing.Boot, func() (err error) {
		h, err = Dial(ctx, t)
		return err
	})
	return h, err
}

// connect opens a TCP connection. A server that is still off drops packets, and the kernel resends ever
// more slowly, so a short limit notices the boot sooner.
func (t Target) connect(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, t.Timing.Connect/3)
	defer cancel()
	direct := &net.Dialer{}
	if t.Proxy == "" {
		return direct.DialContext(ctx, "tcp", t.Address)
	}
	address, err := ParseProxy(t.Proxy)
	if err != nil {
		return nil, err
	}
	socks, err := proxy.FromURL(address, direct)
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", t.Address)
}

// ParseProxy checks a SOCKS5 URL. Its error leaves the URL out, as that may hold a password.
func ParseProxy(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "socks5" || address.Hostname() == "" {
		return nil, errors.New("the proxy is not of the form socks5://HOST:PORT")
	}
	return address, nil
}

func (t Target) checkHostKey(_ string, _ net.Addr, shown ssh.PublicKey) error {
	isShown := func(pinned ssh.PublicKey) bool { return bytes.Equal(pinned.Marshal(), shown.Marshal()) }
	if t.Unpinned || slices.ContainsFunc(t.HostKeys, isShown) {
		return nil
	}
	return fmt.Errorf("%w: it is %s", ErrWrongHostKey, ssh.FingerprintSHA256(shown))
}

// keepAlive closes a connection whose other end has gone silent, which ends whatever waits on it.
func (h *Host) keepAlive() {
	patience := h.target.Timing.KeepAlive
	for {
		select {
		case <-h.closed:
			return
		case <-time.After(patience):
		}
		silence := time.AfterFunc(patience, h.Close)
		_, _, _ = h.client.SendRequest("keepalive@openssh.com", true, nil)
		silence.Stop()
	}
}

// Close ends the connection. A running job goes on.
func (h *Host) Close() { _ = h.client.Close() }

func (h *Host) isClosed() bool {
	select {
	case <-h.closed:
		return true
	default:
		return false
	}
}
