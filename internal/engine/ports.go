package engine

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
)

const (
	loopback = "127.0.0.1"
	anyPort  = 0
)

// ports is what outlives a run, so that exported variables and bookmarks stay good.
type ports struct {
	Frontend uint16 `json:"frontend"`
	UI       uint16 `json:"ui"`
	// Former are frontend ports that were lost to other programs. An old shell may still name one.
	Former []uint16 `json:"former,omitempty"`
}

// lastPorts is empty when the file is missing or damaged: new ports will do.
func (e Engine) lastPorts() ports {
	var last ports
	content, err := os.ReadFile(e.path(portsFile))
	if err != nil || json.Unmarshal(content, &last) != nil {
		return ports{}
	}
	return last
}

// Owns reports whether address is, or once was, this engine's frontend. The engine need not run.
func (e Engine) Owns(address string) bool {
	last := e.lastPorts()
	return slices.ContainsFunc(append(last.Former, last.Frontend), func(port uint16) bool {
		return port != anyPort && namesLoopback(address, port)
	})
}

func namesLoopback(address string, port uint16) bool {
	return address == hostPort(loopback, port) || address == hostPort("localhost", port)
}

func hostPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// claimPorts takes the last run's ports, or others where those are in use.
func (e Engine) claimPorts() (ui net.Listener, frontend netip.AddrPort, err error) {
	last := e.lastPorts()
	if frontend, err = reserve(last.Frontend); err != nil {
		return nil, frontend, err
	}
	if ui, err = listen(last.UI); err != nil {
		return nil, frontend, err
	}
	next := ports{Frontend: frontend.Port(), UI: addressOf(ui).Port(), Former: last.Former}
	if last.Frontend != anyPort && last.Frontend != next.Frontend {
		next.Former = append(next.Former, last.Frontend)
	}
	content, err := json.Marshal(next)
	if err == nil {
		err = e.writeFile(portsFile, content)
	}
	if err != nil {
		return nil, frontend, errors.Join(err, ui.Close())
	}
	return ui, frontend, nil
}

// listen listens on loopback: on the preferred port if it is free, or else on any.
func listen(preferred uint16) (net.Listener, error) {
	if listener, err := net.Listen("tcp", hostPort(loopback, preferred)); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", hostPort(loopback, anyPort))
}

// reserve finds a port for a Temporal service, which cannot be handed a listener. It leaves the
// port in TIME_WAIT: the kernel then gives it to nobody who asks for any port, while a listener
// that names it still gets it.
func reserve(preferred uint16) (netip.AddrPort, error) {
	listener, err := listen(preferred)
	if err != nil {
		return netip.AddrPort{}, err
	}
	defer func() { _ = listener.Close() }()
	caller, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return netip.AddrPort{}, err
	}
	defer func() { _ = caller.Close() }()
	accepted, err := listener.Accept()
	if err != nil {
		return netip.AddrPort{}, err
	}
	return addressOf(listener), accepted.Close()
}

func addressOf(listener net.Listener) netip.AddrPort {
	return netip.MustParseAddrPort(listener.Addr().String())
}
