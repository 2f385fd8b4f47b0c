package vfs

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"
)

// Device opens a special file for reading or for writing. What it returns stops blocking when ctx ends.
type Device func(ctx context.Context, write bool) (io.ReadWriteCloser, error)

// Stream is an open file made of its parts. A missing part is a direction in which it is not open.
type Stream struct {
	Reader io.Reader
	Writer io.Writer
	Closer io.Closer
}

func (s Stream) Read(p []byte) (int, error) {
	if s.Reader == nil {
		return 0, syscall.EBADF
	}
	return s.Reader.Read(p)
}

func (s Stream) Write(p []byte) (int, error) {
	if s.Writer == nil {
		return 0, syscall.EBADF
	}
	return s.Writer.Write(p)
}

// Close closes the Closer, if there is one.
func (s Stream) Close() error {
	if s.Closer == nil {
		return nil
	}
	return s.Closer.Close()
}

// Null is /dev/null.
func Null(context.Context, bool) (io.ReadWriteCloser, error) {
	return Stream{Reader: bytes.NewReader(nil), Writer: io.Discard}, nil
}

// Open opens a file with the flags of os.OpenFile, for reading or for writing but not both.
// Writes go to the end of the file.
func (v View) Open(ctx context.Context, name string, flag int) (file io.ReadWriteCloser, err error) {
	write := flag&os.O_WRONLY != 0
	var device Device
	err = v.at("open", name, true, func(e entry) error {
		n, err := v.openLocked(e, flag)
		switch {
		case err != nil:
			return err
		case n.device != nil:
			device = n.device
		case write:
			file = Stream{Writer: appender{ctx, v.tree, n}}
		default:
			file = Stream{Reader: bytes.NewReader(n.data)}
		}
		return nil
	})
	if device == nil {
		return file, err
	}
	if file, err = device(ctx, write); err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file, nil
}

func (v View) openLocked(e entry, flag int) (*node, error) {
	switch {
	case e.node == nil && flag&os.O_CREATE != 0:
		n := &node{mode: 0o666}
		return n, v.link(e, n)
	case e.node == nil:
		return nil, syscall.ENOENT
	case e.node.mode.IsDir():
		return nil, syscall.EISDIR
	case flag&os.O_WRONLY == 0:
		return e.node, v.permit(e.node, Read)
	}
	err := v.permit(e.node, Write)
	if err == nil && flag&os.O_TRUNC != 0 {
		e.node.data = nil
	}
	return e.node, err
}

// Create opens a file for writing, empty.
func (v View) Create(ctx context.Context, name string) (io.WriteCloser, error) {
	return v.Open(ctx, name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
}

// ReadFile returns the content of a regular file.
func (v View) ReadFile(name string) (data []byte, err error) {
	err = v.at("open", name, true, func(e entry) error {
		n, err := v.openLocked(e, os.O_RDONLY)
		if err == nil {
			data = slices.Clone(n.data)
		}
		return err
	})
	return data, err
}

type appender struct {
	ctx  context.Context
	tree *tree
	node *node
}

func (a appender) Write(p []byte) (int, error) {
	if err := a.ctx.Err(); err != nil {
		return 0, err
	}
	a.tree.mu.Lock()
	defer a.tree.mu.Unlock()
	a.node.data = append(a.node.data, p...)
	return len(p), nil
}

// fifo pairs each writer with one reader. Opening either end waits for the other.
type fifo struct{ readers chan *io.PipeReader }

func newFIFO() fifo { return fifo{make(chan *io.PipeReader)} }

func (f fifo) open(ctx context.Context, write bool) (io.ReadWriteCloser, error) {
	if !write {
		select {
		case r := <-f.readers:
			return Stream{Reader: r, Closer: closeWith(ctx, r)}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	r, w := io.Pipe()
	select {
	case f.readers <- r:
		return Stream{Writer: w, Closer: closeWith(ctx, w)}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// closeWith returns a closer for c that also acts when ctx ends.
func closeWith(ctx context.Context, c io.Closer) io.Closer {
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	return closerFunc(sync.OnceValue(func() error {
		stop()
		return c.Close()
	}))
}
