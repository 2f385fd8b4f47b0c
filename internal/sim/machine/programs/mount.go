package programs

import (
	"context"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

const mountFailed = 32

func (m Machine) mount(_ context.Context, p *shell.Process, opts shell.Options) error {
	if err := p.NeedRoot(); err != nil {
		return err
	}
	if m.Partition == nil || len(opts.Operands) > 2 || !slices.Contains([]string{"", "ro", "rw"}, strings.Join(opts.Values("o"), ",")) {
		return shell.NotModelled("anything but mounting a partition in the rescue system, with -o ro or rw")
	}
	device, dir := opts.Operands[0], opts.Operands[1]
	if !p.Files.Exists(device) {
		return shell.Failf(mountFailed, "%s: special device %s does not exist", dir, device)
	}
	files, err := m.Partition(device)
	if err == nil && opts.Value("o") == "ro" {
		files = files.FrozenCopy()
	}
	if err == nil {
		err = p.Files.Mount(dir, files, "/")
	}
	if err != nil {
		return shell.Failf(mountFailed, "%s: %v", dir, err)
	}
	return nil
}

func umount(_ context.Context, p *shell.Process, opts shell.Options) error {
	if err := each(opts.Operands, p.Files.Unmount); err != nil {
		return shell.Failf(mountFailed, "%v", err)
	}
	return nil
}
