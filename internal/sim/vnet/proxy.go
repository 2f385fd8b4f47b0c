package vnet

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
)

// The parts of SOCKS5 (RFC 1928) that the proxy speaks.
const (
	socksVersion = 5

	methodNoAuthentication = 0x00
	methodNoneAcceptable   = 0xff

	commandConnect = 1
	addressIPv4    = 1

	replySucceeded           = 0
	replyNetworkUnreachable  = 3
	replyConnectionRefused   = 5
	replyCommandNotSupported = 7
	replyAddressNotSupported = 8
)

// A Proxy is a SOCKS5 server on a real loopback port. It reaches the public
// addresses of its network, through the firewall, and nothing else.
type Proxy struct {
	network  *Network
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// StartProxy opens a way into the network on a free port.
func (n *Network) StartProxy() (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the proxy: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Proxy{network: n, listener: listener, stop: stop}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(ctx, client) })
		}
	})
	return p, nil
}

// URL returns the proxy's address as socks5://host:port.
func (p *Proxy) URL() string { return "socks5://" + p.listener.Addr().String() }

// Close ends the proxy and its connections.
func (p *Proxy) Close() error {
	p.stop()
	defer p.running.Wait()
	return p.listener.Close()
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = client.Close() })

	reader := bufio.NewReader(client)
	to, err := negotiate(reader, client)
	if err != nil {
		return
	}
	// A dropped attempt lasts until the client gives up, which only a read shows.
	peeked := make(chan struct{})
	go func() {
		defer close(peeked)
		if _, err := reader.Peek(1); err != nil {
			hangUp()
		}
	}()
	server, err := p.network.Dial(ctx, to)
	if reply(client, replyFor(err)) != nil || err != nil {
		return
	}
	go func() {
		<-peeked
		_, _ = io.Copy(server, reader)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func replyFor(dialErr error) byte {
	switch {
	case dialErr == nil:
		return replySucceeded
	case errors.Is(dialErr, syscall.ECONNREFUSED):
		return replyConnectionRefused
	default:
		return replyNetworkUnreachable
	}
}

// negotiate reads the greeting and the request, and returns the destination.
func negotiate(r io.Reader, w io.Writer) (netip.AddrPort, error) {
	if err := greet(r, w); err != nil {
		return netip.AddrPort{}, err
	}
	var request struct{ Version, Command, Reserved, AddressType byte }
	if err := binary.Read(r, binary.BigEndian, &request); err != nil {
		return netip.AddrPort{}, err
	}
	if request.Command != commandConnect {
		return netip.AddrPort{}, errors.Join(errors.ErrUnsupported, reply(w, replyCommandNotSupported))
	}
	if request.AddressType != addressIPv4 {
		return netip.AddrPort{}, errors.Join(errors.ErrUnsupported, reply(w, replyAddressNotSupported))
	}
	var to struct {
		Address [4]byte
		Port    uint16
	}
	err := binary.Read(r, binary.BigEndian, &to)
	return netip.AddrPortFrom(netip.AddrFrom4(to.Address), to.Port), err
}

func greet(r io.Reader, w io.Writer) error {
	var greeting struct{ Version, Methods byte }
	if err := binary.Read(r, binary.BigEndian, &greeting); err != nil {
		return err
	}
	methods := make([]byte, greeting.Methods)
	if _, err := io.ReadFull(r, methods); err != nil {
		return err
	}
	if greeting.Version != socksVersion || !slices.Contains(methods, methodNoAuthentication) {
		_, err := w.Write([]byte{socksVersion, methodNoneAcceptable})
		return errors.Join(errors.ErrUnsupported, err)
	}
	_, err := w.Write([]byte{socksVersion, methodNoAuthentication})
	return err
}

func reply(w io.Writer, code byte) error {
	_, err := w.Write([]byte{socksVersion, code, 0, addressIPv4, 0, 0, 0, 0, 0, 0})
	return err
}
