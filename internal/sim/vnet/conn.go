package vnet

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A stream is one direction of a connection. Writes never block: with
// net.Pipe, SSH deadlocks because both sides begin by writing.
type stream struct {
	mu       sync.Mutex
	changed  sync.Cond
	buffer   bytes.Buffer
	readErr  error // what a read returns once the buffer is empty
	writeErr error
	deadline time.Time
	timer    *time.Timer
}

func newStream() *stream {
	s := &stream{}
	s.changed.L = &s.mu
	return s
}

func (s *stream) read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case !s.deadline.IsZero() && !time.Now().Before(s.deadline):
			return 0, os.ErrDeadlineExceeded
		case s.buffer.Len() > 0:
			return s.buffer.Read(p)
		case s.readErr != nil:
			return 0, s.readErr
		}
		s.changed.Wait()
	}
}

func (s *stream) write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	s.changed.Broadcast()
	return s.buffer.Write(p)
}

// finish ends the stream after what has been written.
func (s *stream) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readErr == nil {
		s.readErr, s.writeErr = io.EOF, syscall.EPIPE
		s.changed.Broadcast()
	}
}

// abort ends the stream now, and loses what has not been read.
func (s *stream) abort(readErr error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffer = bytes.Buffer{}
	s.readErr, s.writeErr = readErr, syscall.EPIPE
	s.changed.Broadcast()
}

func (s *stream) setDeadline(deadline time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deadline = deadline
	if s.timer != nil {
		s.timer.Stop()
	}
	if !deadline.IsZero() {
		s.timer = time.AfterFunc(time.Until(deadline), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.changed.Broadcast()
		})
	}
}

// A conn is one end of a TCP connection.
type conn struct {
	local, remote netip.AddrPort
	in, out       *stream
	closed        atomic.Bool
}

func newConnPair(from, to netip.AddrPort) (client, server *conn) {
	up, down := newStream(), newStream()
	return &conn{local: from, remote: to, in: down, out: up}, &conn{local: to, remote: from, in: up, out: down}
}

func (c *conn) Read(p []byte) (int, error)  { return c.in.read(p) }
func (c *conn) Write(p []byte) (int, error) { return c.out.write(p) }
func (c *conn) LocalAddr() net.Addr         { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr        { return net.TCPAddrFromAddrPort(c.remote) }

func (c *conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.setDeadline(t)
	return nil
}

// SetWriteDeadline has nothing to do, as writes never block.
func (c *conn) SetWriteDeadline(time.Time) error { return nil }

// CloseWrite sends the peer an end of file and goes on reading.
func (c *conn) CloseWrite() error {
	c.out.finish()
	return nil
}

func (c *conn) Close() error {
	c.closed.Store(true)
	c.in.abort(net.ErrClosed)
	return c.CloseWrite()
}

func (c *conn) reset() {
	if !c.closed.Swap(true) {
		c.in.abort(syscall.ECONNRESET)
		c.out.abort(syscall.ECONNRESET)
	}
}

func (c *conn) isClosed() bool { return c.closed.Load() }
