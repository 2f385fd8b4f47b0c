// Package sshd is a simulated machine's OpenSSH server: keys only, commands, shells, terminals and local forwarding.
package sshd

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/systemd"
	"github.com/slipway/slipway/internal/sim/vnet"
)

// Port is where the server listens.
const Port = 22

// maxSessions is OpenSSH's default limit on the commands of one connection.
const maxSessions = 10

// Config ties a server to its machine.
type Config struct {
	// Init is the process from which every login descends.
	Init shell.Process
	Host *vnet.Host
	// RoundTrip is played once for every exchange.
	RoundTrip time.Duration
	// Shutdown is closed when the machine takes no more logins.
	Shutdown <-chan struct{}
	// WrongHostKey is asked for every connection.
	WrongHostKey func() bool
}

// Server is the SSH server of one boot.
type Server struct {
	// ctx is the boot's: commands outlive their connection and the listener.
	ctx      context.Context
	config   Config
	hostKey  atomic.Pointer[ssh.Signer]
	sessions atomic.Int32
	// bound holds the listener that the daemon's first run takes over.
	bound chan net.Listener
}

// Bind returns a server whose commands die when ctx ends. Its port is open at once, so that a client
// which was waiting for the boot is not refused while the daemon starts.
func Bind(ctx context.Context, config Config) (*Server, error) {
	listener, err := config.Host.Listen(Port)
	if err != nil {
		return nil, err
	}
	s := &Server{ctx: ctx, config: config, bound: make(chan net.Listener, 1)}
	s.bound <- listener
	return s, nil
}

// Programs are the daemon, and what its unit runs to reload it.
func (s *Server) Programs() map[string]shell.Program {
	return map[string]shell.Program{"sshd": shell.Command("D", 0, s.daemon), "sshd-reload": s.reload}
}

// Drain waits for the open sessions to end, for at most limit.
func (s *Server) Drain(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for s.sessions.Load() > 0 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
}

func (s *Server) reload(_ context.Context, p *shell.Process) error {
	key, err := readHostKey(p.Files)
	if err == nil {
		s.hostKey.Store(&key)
	}
	return err
}

func (s *Server) daemon(ctx context.Context, p *shell.Process, _ shell.Options) error {
	listener, err := s.listen()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := s.reload(ctx, p); err != nil {
		return err
	}
	systemd.Ready(ctx)
	go s.accept(listener)
	select {
	case <-ctx.Done():
	case <-s.config.Shutdown:
	}
	return nil
}

func (s *Server) listen() (net.Listener, error) {
	select {
	case listener := <-s.bound:
		return listener, nil
	default:
		return s.config.Host.Listen(Port)
	}
}

func (s *Server) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go s.serve(conn)
	}
}

func (s *Server) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	config := &ssh.ServerConfig{ServerVersion: "SSH-2.0-OpenSSH_9.6", PublicKeyCallback: s.authenticate}
	key := *s.hostKey.Load()
	if s.config.WrongHostKey() {
		key = strangerKey()
	}
	config.AddHostKey(key)
	s.roundTrip()
	login, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go s.refuse(requests)
	c := &connection{Server: s, user: login.User(), slots: make(chan struct{}, maxSessions)}
	for channel := range channels {
		go c.open(channel)
	}
}

func (s *Server) authenticate(login ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
	s.roundTrip()
	return nil, checkAuthorized(s.config.Init.Files, login.User(), key)
}

// refuse answers every request with a failure, which is also how OpenSSH answers a keepalive.
func (s *Server) refuse(requests <-chan *ssh.Request) {
	for request := range requests {
		s.roundTrip()
		_ = request.Reply(false, nil)
	}
}

func (s *Server) roundTrip() { time.Sleep(s.config.RoundTrip) }
