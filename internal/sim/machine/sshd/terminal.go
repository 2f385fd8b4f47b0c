package sshd

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// endOfInput is Ctrl-D.
const endOfInput = 0x04

// terminal is a pseudo-terminal, with echo and translated line ends. It has no line editing and sends no signals.
type terminal struct {
	kind   string
	echo   bool
	window atomic.Pointer[window]
	keys   *bufio.Reader
	screen lockedWriter
}

type window struct{ Columns, Rows, Width, Height uint32 }

// newTerminal reads a pty-req, and returns nil for one that is malformed.
func newTerminal(channel io.ReadWriter, payload []byte) *terminal {
	var request struct {
		Kind                         string
		Columns, Rows, Width, Height uint32
		Modes                        []byte
	}
	if ssh.Unmarshal(payload, &request) != nil {
		return nil
	}
	t := &terminal{kind: request.Kind, echo: true, keys: bufio.NewReader(channel), screen: lockedWriter{w: channel}}
	t.window.Store(&window{Columns: request.Columns, Rows: request.Rows})
	const modeSize = 5 // an opcode and its value
	for mode := range slices.Chunk(request.Modes, modeSize) {
		if len(mode) == modeSize && mode[0] == ssh.ECHO {
			t.echo = binary.BigEndian.Uint32(mode[1:]) != 0
		}
	}
	return t
}

func (t *terminal) resize(payload []byte) bool {
	var size window
	if ssh.Unmarshal(payload, &size) != nil {
		return false
	}
	t.window.Store(&size)
	return true
}

// Size implements shell.Terminal.
func (t *terminal) Size() (rows, columns int) {
	size := t.window.Load()
	return int(size.Rows), int(size.Columns)
}

func (t *terminal) Write(p []byte) (int, error) {
	if _, err := t.screen.Write(bytes.ReplaceAll(p, []byte("\n"), []byte("\r\n"))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// keyboard is the terminal's input. As with OpenSSH it ends at Ctrl-D or a hang-up, not when the client's own input ends.
func (t *terminal) keyboard(connected context.Context) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		key, err := t.keys.ReadByte()
		switch {
		case err != nil:
			<-connected.Done()
			return 0, io.EOF
		case key == endOfInput:
			return 0, io.EOF
		case key == '\r':
			key = '\n'
		}
		if t.echo {
			_, err = t.Write([]byte{key})
		}
		return copy(p, []byte{key}), err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
