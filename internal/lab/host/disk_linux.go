package host

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/lab/tool"
)

const (
	diskSize  = 8 << 30
	loopMajor = "7"
)

// Disk is a loop device on a sparse file without a name. Both vanish with their last user, however that ends.
type Disk struct{ device *os.File }

// NewDisk makes a disk that starts as a copy of a raw image, and takes its room from dir's file system.
func NewDisk(dir, image string) (*Disk, error) {
	file, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	fill := exec.Command("cp", "--sparse=always", image, "/proc/self/fd/3")
	fill.ExtraFiles = []*os.File{file}
	if err := tool.Run(fill); err != nil {
		return nil, err
	}
	if err := file.Truncate(diskSize); err != nil {
		return nil, err
	}
	for {
		// Another process can take the free device first.
		if disk, err := attach(file); !errors.Is(err, unix.EBUSY) {
			return disk, err
		}
	}
}

func attach(file *os.File) (*Disk, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, fmt.Errorf("find a free loop device: %w", err)
	}
	device, err := os.OpenFile(fmt.Sprintf("/dev/loop%d", number), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	config := unix.LoopConfig{Fd: uint32(file.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	if err := unix.IoctlLoopConfigure(int(device.Fd()), &config); err != nil {
		return nil, errors.Join(fmt.Errorf("set up %s: %w", device.Name(), err), device.Close())
	}
	return &Disk{device}, nil
}

// Path is the disk's device file.
func (d *Disk) Path() string { return d.device.Name() }

// Close gives the disk up.
func (d *Disk) Close() error { return d.device.Close() }
