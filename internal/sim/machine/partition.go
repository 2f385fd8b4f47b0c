package machine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/programs"
	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/mirror"
)

// volatileDirs are file systems in memory, which are empty on the disk.
var volatileDirs = []string{"/dev", "/proc", "/run", "/sys", "/tmp"}

// partitionRole is what a partition holds.
type partitionRole int

const (
	noFileSystem partitionRole = iota
	bootFiles
	rootFiles
)

// partitionTables give each partition's role, by its number.
var partitionTables = map[mirror.Family]map[string]partitionRole{
	mirror.CloudInit: {"1": rootFiles, "14": noFileSystem, "15": bootFiles},
	mirror.Ignition:  {"1": noFileSystem, "2": bootFiles, "3": bootFiles, "4": rootFiles},
}

// partitionTable is empty unless the disk holds a whole image.
func (d *disk) partitionTable() (map[string]partitionRole, *installation) {
	d.mu.Lock()
	defer d.mu.Unlock()
	image, _ := mirror.ParseDisk(d.raw)
	return partitionTables[image.Family], d.installed
}

func (d *disk) addPartitionDevices(files vfs.View) (err error) {
	table, _ := d.partitionTable()
	for number := range table {
		err = errors.Join(err, files.Mknod(programs.DiskDevice+number, fs.ModeDevice|0o600, func(context.Context, bool) (io.ReadWriteCloser, error) {
			return nil, shell.NotModelled("a partition's bytes")
		}))
	}
	return err
}

// partition returns a device's files, as the rescue system finds them. The boot loader's are left out.
func (d *disk) partition(device string) (vfs.View, error) {
	table, system := d.partitionTable()
	switch role := table[strings.TrimPrefix(device, programs.DiskDevice)]; {
	case role == noFileSystem:
		return vfs.View{}, errors.New("wrong fs type, bad option or bad superblock on " + device)
	case role == bootFiles:
		return vfs.New(), nil
	case system == nil:
		return vfs.View{}, shell.NotModelled("the files of an image that has never booted")
	case system.image.Family == mirror.Ignition:
		return system.ostreeLayout()
	}
	return system.files, system.emptyVolatileDirs()
}

func (s *installation) emptyVolatileDirs() (err error) {
	for _, dir := range volatileDirs {
		err = errors.Join(err, s.files.Empty(dir))
	}
	return err
}

// ostreeLayout is CoreOS's root partition: /var belongs to the system, and /etc to one deployment of it.
func (s *installation) ostreeLayout() (files vfs.View, err error) {
	const stateRoot = "/ostree/deploy/fedora-coreos"
	deployment := stateRoot + "/deploy/" + strings.Repeat("0a", 32) + ".0"
	files = vfs.New()
	for dir, at := range map[string]string{"/var": stateRoot + "/var", "/etc": deployment + "/etc"} {
		err = errors.Join(err, files.MkdirAll(at, 0o755), files.Mount(at, s.files, dir))
	}
	return files, err
}
