package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/catalog"
)

const (
	binaryFormat = "sim-binary %s %s %s\n"
	diskFormat   = "sim-disk %s %s %s\n"
	diskSize     = 16 << 10
	qcow2Magic   = "QFI\xfb"
)

// Binary is a stand-in for a program: a file that says what it is.
type Binary struct {
	Program string
	Version string
	Arch    catalog.Arch
}

// Bytes is the file's content.
func (b Binary) Bytes() []byte { return fmt.Appendf(nil, binaryFormat, b.Program, b.Version, b.Arch) }

// ParseBinary reads what a stand-in says of itself.
func ParseBinary(content []byte) (Binary, error) {
	var b Binary
	_, err := fmt.Sscanf(string(content), binaryFormat, &b.Program, &b.Version, &b.Arch)
	return b, err
}

// Family is how a disk image takes its first-boot settings.
type Family string

// The families, spelt as in the catalog.
const (
	CloudInit Family = "cloud-init"
	Ignition  Family = "ignition"
)

// Disk is a stand-in for a raw disk image.
type Disk struct {
	Name   string
	Family Family
	Arch   catalog.Arch
}

// Bytes is the raw image.
func (d Disk) Bytes() []byte {
	raw := make([]byte, diskSize)
	copy(raw, fmt.Sprintf(diskFormat, d.Name, d.Family, d.Arch))
	return raw
}

// ParseDisk reads what a raw image says of itself. It refuses one that is cut short or changed.
func ParseDisk(raw []byte) (Disk, error) {
	var d Disk
	if _, err := fmt.Sscanf(string(raw), diskFormat, &d.Name, &d.Family, &d.Arch); err != nil {
		return Disk{}, errors.New("the disk holds no bootable image")
	}
	if !bytes.Equal(raw, d.Bytes()) {
		return Disk{}, fmt.Errorf("the disk's image of %s is incomplete or damaged", d.Name)
	}
	return d, nil
}

// RawFromQcow2 unwraps the stand-in for a qcow2 file.
func RawFromQcow2(content []byte) ([]byte, error) {
	raw, ok := strings.CutPrefix(string(content), qcow2Magic)
	if !ok {
		return nil, errors.New("image is not in qcow2 format")
	}
	return []byte(raw), nil
}
