package sshd

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/sim/machine/programs"
	"github.com/slipway/slipway/internal/sim/machine/shell"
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

func (c *connection) session(request ssh.NewChannel) {
	select {
	case c.slots <- struct{}{}:
	default:
		_ = request.Reject(ssh.ConnectionFailed, "open failed")
		return
	}
	release := sync.OnceFunc(func() { <-c.slots })
	defer release()
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	c.sessions.Add(1)
	defer c.sessions.Add(-1)
	started := false
	for request := range requests {
		var exec struct{ Command string }
		ok := !started && request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil
		c.roundTrip()
		_ = request.Reply(ok, nil)
		if ok {
			started = true
			go func() {
				status := c.run(exec.Command, channel)
				release()
				c.finish(channel, status)
			}()
		}
	}
}

func (c *connection) run(command string, channel ssh.Channel) int {
	login := c.config.Init
	login.Files.User, login.Files.Dir = c.user, home(c.user)
	login.Env = append(slices.Clip(login.Env), "HOME="+home(c.user), "USER="+c.user)
	login.Stdin, login.Stdout, login.Stderr = channel, &lockedWriter{w: channel}, &lockedWriter{w: channel.Stderr()}
	return shell.Status(login.Run(c.ctx, "/bin/bash", "-c", command))
}

func (c *connection) finish(channel ssh.Channel, status int) {
	// A machine that has lost power reports nothing.
	if c.ctx.Err() == nil {
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
	}
	_ = channel.Close()
}

// lockedWriter lets background jobs share a channel, which takes one writer at a time.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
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
