package machine

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

// disk holds a raw image and, once that has booted, the files that it has become.
type disk struct {
	writeTime time.Duration

	mu        sync.Mutex
	raw       []byte
	installed *installation
}

// system returns what is installed, and has firstBoot install it if the image has never booted.
func (d *disk) system(firstBoot func(raw []byte) (*installation, error)) (_ *installation, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.installed == nil {
		d.installed, err = firstBoot(d.raw)
	}
	return d.installed, err
}

// Discard empties the disk.
func (d *disk) Discard() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.raw, d.installed = nil, nil
}

// open is the disk as a device, which can only be written.
func (d *disk) open(ctx context.Context, _ bool) (io.ReadWriteCloser, error) {
	return vfs.Stream{Writer: &diskWriter{ctx: ctx, disk: d}}, nil
}

type diskWriter struct {
	ctx   context.Context
	disk  *disk
	begun bool
}

// Write plays the whole wait in the middle of the first block, so that an interrupted write leaves half an image.
func (w *diskWriter) Write(p []byte) (int, error) {
	half := len(p) / 2
	if !w.begun {
		w.disk.Discard()
	}
	w.append(p[:half])
	if !w.begun {
		w.begun = true
		if err := shell.Sleep(w.ctx, w.disk.writeTime); err != nil {
			return half, err
		}
	}
	w.append(p[half:])
	return len(p), nil
}

func (w *diskWriter) append(p []byte) {
	w.disk.mu.Lock()
	defer w.disk.mu.Unlock()
	w.disk.raw = append(w.disk.raw, p...)
}
