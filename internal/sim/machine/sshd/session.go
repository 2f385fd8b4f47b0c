package sshd

import (
	"context"
	"io"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

// session is a channel that runs one command or shell (RFC 4254, section 6).
type session struct {
	*connection
	channel ssh.Channel
	// terminal is nil unless the client has asked for one.
	terminal *terminal
	// args is nil until the client has said what to run.
	args []string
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
	connected, hangUp := context.WithCancel(c.ctx)
	defer hangUp()
	s := &session{connection: c, channel: channel}
	for request := range requests {
		idle := s.args == nil
		ok := s.accept(request)
		c.roundTrip()
		_ = request.Reply(ok, nil)
		if idle && s.args != nil {
			go func() {
				status := s.run(connected)
				release()
				s.finish(status)
			}()
		}
	}
}

// accept notes what a request asks for, if that can be granted.
func (s *session) accept(request *ssh.Request) bool {
	var exec struct{ Command string }
	switch {
	case request.Type == "window-change":
		return s.terminal != nil && s.terminal.resize(request.Payload)
	case s.args != nil:
		return false
	case request.Type == "pty-req" && s.terminal == nil:
		s.terminal = newTerminal(s.channel, request.Payload)
		return s.terminal != nil
	case request.Type == "shell":
		s.args = []string{"/bin/bash", "-l"}
	case request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil:
		s.args = []string{"/bin/bash", "-c", exec.Command}
	}
	return s.args != nil
}

// run lets a command outlive its connection, unless it has a terminal to be hung up on.
func (s *session) run(connected context.Context) int {
	ctx, login := s.ctx, s.config.Init
	login.Files.User, login.Files.Dir = s.user, home(s.user)
	login.Env = append(slices.Clip(login.Env), "HOME="+home(s.user), "USER="+s.user)
	login.Stdin, login.Stdout, login.Stderr = s.channel, &lockedWriter{w: s.channel}, &lockedWriter{w: s.channel.Stderr()}
	if t := s.terminal; t != nil {
		ctx, login.Terminal, login.Env = connected, t, append(login.Env, "TERM="+t.kind)
		login.Stdin, login.Stdout, login.Stderr = t.keyboard(connected), t, t
	}
	return shell.Status(login.Run(ctx, s.args...))
}

func (s *session) finish(status int) {
	// A machine that has lost power reports nothing.
	if s.ctx.Err() == nil {
		_, _ = s.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
	}
	_ = s.channel.Close()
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
