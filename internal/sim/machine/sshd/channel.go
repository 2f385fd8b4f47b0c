package sshd

import (
	"context"
	"io"
	"net"
	"net/netip"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/sim/machine/programs"
)

// connection is one login. Errors in writing to it are dropped: they only say that the client has gone.
type connection struct {
	*Server
	user  string
	slots chan struct{}
}

func (c *connection) open(request ssh.NewChannel) {
	c.roundTrip()
	switch request.ChannelType() {
	case "session":
		c.session(request)
	case "direct-tcpip":
		c.forward(request)
	default:
		_ = request.Reject(ssh.UnknownChannelType, "unknown channel type")
	}
}

func (c *connection) forward(request ssh.NewChannel) {
	target, err := c.dial(c.ctx, request.ExtraData())
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer func() { _ = target.Close() }()
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	go func() { _, _ = io.Copy(target, channel) }()
	go func() {
		_, _ = io.Copy(channel, target)
		_ = channel.Close()
	}()
	ssh.DiscardRequests(requests)
}

// dial connects to where a direct-tcpip request points (RFC 4254, section 7.2).
func (c *connection) dial(ctx context.Context, payload []byte) (net.Conn, error) {
	var to struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}
	if err := ssh.Unmarshal(payload, &to); err != nil {
		return nil, err
	}
	address, err := programs.Resolve(c.config.Init.Files, to.Host)
	if err != nil {
		return nil, err
	}
	return c.config.Host.Dial(ctx, netip.AddrPortFrom(address, uint16(to.Port)))
}
