package programs

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/mirror"
)

func gunzip(packed []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func unxz(packed []byte) ([]byte, error) {
	r, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func unzstd(packed []byte) ([]byte, error) {
	r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.DecodeAll(packed, nil)
}

func decompress(unpack func([]byte) ([]byte, error)) shell.CommandFunc {
	return func(ctx context.Context, p *shell.Process, opts shell.Options) error {
		if !opts.Has("d") || len(opts.Operands) > 0 && !opts.Has("c") {
			return shell.NotModelled("anything but decompressing to standard output")
		}
		packed, err := readInput(ctx, p, opts.Operands...)
		if err != nil {
			return err
		}
		if len(packed) == 0 {
			return io.ErrUnexpectedEOF
		}
		data, err := unpack(packed)
		return errors.Join(err, writeAll(p.Stdout, data))
	}
}

// extraction is one run of tar -x.
type extraction struct {
	files vfs.View
	dir   string
	strip int
	// members are those asked for, each with whether it has been found. None means all.
	members map[string]bool
}

func untar(ctx context.Context, p *shell.Process, opts shell.Options) error {
	if !opts.Has("x") || !opts.Has("z") {
		return shell.NotModelled("anything but extracting a gzipped archive")
	}
	strip, err := strconv.ParseUint(cmp.Or(opts.Value("strip-components"), "0"), 10, 31)
	if err != nil {
		return shell.Failf(2, "%s: Invalid number of elements", opts.Value("strip-components"))
	}
	x := extraction{files: p.Files, dir: cmp.Or(opts.Value("C"), "."), strip: int(strip), members: map[string]bool{}}
	for _, member := range opts.Operands {
		x.members[member] = false
	}
	if _, err := p.Files.ReadDir(x.dir); err != nil {
		return err
	}
	packed, err := readInput(ctx, p, opts.Values("f")...)
	if err != nil {
		return err
	}
	data, err := gunzip(packed)
	if err != nil {
		return err
	}
	return x.extractAll(tar.NewReader(bytes.NewReader(data)))
}

func (x extraction) extractAll(archive *tar.Reader) (err error) {
	for err == nil {
		err = x.extractNext(archive)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	for member, found := range x.members {
		if !found {
			return shell.Failf(2, "%s: Not found in archive", member)
		}
	}
	return nil
}

func (x extraction) wants(name string) bool {
	for member := range x.members {
		if strings.HasPrefix(name+"/", strings.TrimSuffix(member, "/")+"/") {
			x.members[member] = true
			return true
		}
	}
	return len(x.members) == 0
}

func (x extraction) extractNext(archive *tar.Reader) error {
	header, err := archive.Next()
	if err != nil {
		return err
	}
	parts := strings.Split(strings.TrimSuffix(header.Name, "/"), "/")
	if !x.wants(header.Name) || len(parts) <= x.strip {
		return nil
	}
	name, mode := path.Join(x.dir, path.Join(parts[x.strip:]...)), fs.FileMode(header.Mode)
	if header.Typeflag == tar.TypeDir {
		return cmp.Or(x.files.MkdirAll(name, mode), x.files.Chmod(name, mode))
	}
	content, err := io.ReadAll(archive)
	if err != nil {
		return err
	}
	return x.files.Install(name, content, mode)
}

// ddTuning are the operands that change how dd copies, but not what.
var ddTuning = []string{"bs", "conv", "iflag", "oflag", "status"}

func dd(ctx context.Context, p *shell.Process, opts shell.Options) error {
	files := map[string]string{"if": "-", "of": "-"}
	for _, operand := range opts.Operands {
		key, value, _ := strings.Cut(operand, "=")
		if files[key] != "" {
			files[key] = value
		} else if !slices.Contains(ddTuning, key) {
			return shell.NotModelled("the operand " + operand)
		}
	}
	data, err := readInput(ctx, p, files["if"])
	if err != nil {
		return err
	}
	return writeOutput(ctx, p, files["of"], data)
}

func qemuImg(ctx context.Context, p *shell.Process, opts shell.Options) error {
	if opts.Operands[0] != "convert" || cmp.Or(opts.Value("f"), "qcow2") != "qcow2" ||
		!slices.Contains([]string{"", "raw", "host_device"}, opts.Value("O")) {
		return shell.NotModelled("anything but converting qcow2 to raw")
	}
	// qcow2 cannot be streamed, so only a regular file will do.
	content, err := p.Files.ReadFile(opts.Operands[1])
	if err != nil {
		return err
	}
	raw, err := mirror.RawFromQcow2(content)
	if err != nil {
		return err
	}
	return writeOutput(ctx, p, opts.Operands[2], raw)
}

func (m Machine) blkdiscard(ctx context.Context, p *shell.Process, opts shell.Options) error {
	if opts.Operands[0] != DiskDevice {
		return fmt.Errorf("%s: not a block device", opts.Operands[0])
	}
	if err := writeOutput(ctx, p, DiskDevice, nil); err != nil {
		return err
	}
	m.DiscardDisk()
	return nil
}
