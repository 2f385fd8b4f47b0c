// Package programs holds a simulated machine's ordinary programs. Each takes only the options that are modelled.
package programs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/netip"
	"os"

	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/mirror"
)

// DiskDevice is a server's disk.
const DiskDevice = "/dev/sda"

// Interface is a network interface with its IPv4 address.
type Interface struct {
	Name    string
	Address netip.Addr
}

// Machine is what programs need besides files.
type Machine struct {
	// Waits are already divided by Speed.
	Waits       latency.Profile
	Speed       float64
	Mirror      *mirror.Mirror
	S3Endpoint  string
	Interfaces  func() []Interface
	DiscardDisk func()
	Reboot      func()
	// Partition returns the files on a device. It is nil while the disk is in use.
	Partition func(device string) (vfs.View, error)
}

// All returns the programs for one boot, by name.
func All(m Machine) map[string]shell.Program {
	const decompressOptions = "d,decompress c,stdout"
	return map[string]shell.Program{
		"apt-get":    shell.Command("y,yes q,quiet o= no-install-recommends", 1, m.aptGet),
		"bash":       shell.Bash,
		"blkdiscard": shell.Command("f,force", 1, m.blkdiscard),
		"cat":        shell.Command("", 0, cat),
		"chmod":      shell.Command("", 2, chmod),
		"cp":         shell.Command("f", 2, cp),
		"curl":       shell.Command(curlOptions, 0, m.curl),
		"date":       shell.Command("u", 1, date),
		"dd":         shell.Command("", 0, dd),
		"flock":      shell.Command("+", 2, new(locks).flock),
		"grep":       shell.Command("q,quiet v F E x s o", 1, grep),
		"gzip":       shell.Command(decompressOptions, 0, decompress(gunzip)),
		"head":       shell.Command("n= c=", 0, head),
		"hostname":   shell.Command("", 0, hostname),
		"install":    shell.Command("d D m,mode=", 1, install),
		"ip":         shell.Command("o 4", 1, m.ip),
		"ln":         shell.Command("s f n", 2, ln),
		"mkdir":      shell.Command("p m=", 1, mkdir),
		"mkfifo":     shell.Command("", 1, mkfifo),
		"modprobe":   shell.Command("a", 1, modprobe),
		"mount":      shell.Command("o=", 2, m.mount),
		"mv":         shell.Command("f", 2, mv),
		"od":         shell.Command("A= t= v", 0, od),
		"qemu-img":   shell.Command("f= O=", 3, qemuImg),
		"rm":         shell.Command("f r,R", 0, rm),
		"sed":        shell.Command("i E,r", 1, sed),
		"sh":         shell.Bash,
		"sha256sum":  shell.Command("c,check quiet status", 0, sha256sum),
		"sleep":      shell.Command("", 1, m.sleep),
		"sort":       shell.Command("r u", 0, sortLines),
		"stat":       shell.Command("c=", 1, stat),
		"stty":       shell.Command("", 1, stty),
		"sudo":       shell.Command("+n", 1, sudo),
		"sync":       shell.Command("", 0, syncFiles),
		"sysctl":     shell.Command("w q", 1, sysctl),
		"tail":       shell.Command("n= c=", 0, tail),
		"tar":        shell.Command("x z f= C= strip-components= no-same-owner", 0, untar),
		"tee":        shell.Command("a", 0, tee),
		"touch":      shell.Command("", 1, touch),
		"tr":         shell.Command("d", 1, tr),
		"umount":     shell.Command("", 1, umount),
		"xz":         shell.Command(decompressOptions, 0, decompress(unxz)),
		"zincati":    m.zincati,
		"zstd":       shell.Command(decompressOptions, 0, decompress(unzstd)),
	}
}

// each does something for every operand, and goes on after a failure.
func each(operands []string, do func(string) error) (err error) {
	for _, operand := range operands {
		err = errors.Join(err, do(operand))
	}
	return err
}

// readInput reads the files one after the other. A dash, or no file at all, stands for standard input.
func readInput(ctx context.Context, p *shell.Process, files ...string) (all []byte, err error) {
	if len(files) == 0 {
		files = []string{"-"}
	}
	for _, name := range files {
		input := io.NopCloser(p.Stdin)
		if name != "-" {
			if input, err = p.Files.Open(ctx, name, os.O_RDONLY); err != nil {
				return nil, err
			}
		}
		data, err := io.ReadAll(input)
		if err := errors.Join(err, input.Close()); err != nil {
			return nil, err
		}
		all = append(all, data...)
	}
	return all, nil
}

// writeOutput replaces a file's content. A dash stands for standard output.
func writeOutput(ctx context.Context, p *shell.Process, name string, data []byte) error {
	if name == "-" {
		return writeAll(p.Stdout, data)
	}
	file, err := p.Files.Create(ctx, name)
	if err != nil {
		return err
	}
	return errors.Join(writeAll(file, data), file.Close())
}

// writeAll does not touch w if there is nothing to write.
func writeAll(w io.Writer, data []byte) error {
	_, err := bytes.NewReader(data).WriteTo(w)
	return err
}
