package nodeos

import (
	"net/url"
	"path"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/script"
)

const (
	// RescueUser and RescueHostname are those of Hetzner's rescue system.
	RescueUser     = "root"
	RescueHostname = "rescue"

	disk = "/dev/sda"
)

// onlyInRescue guards what would wreck a node: a server can boot its disk although rescue was enabled.
var onlyInRescue = script.Shell(`[ "$(hostname)" = %s ] || { echo 'this is not the rescue system' >&2; exit 1; }`, RescueHostname)

// WriteDisk writes an image over the server's disk. An image with the wrong hash is wiped, so it never boots.
func WriteDisk(image catalog.Download) (script.Script, error) {
	address, err := url.Parse(image.URL)
	if err != nil {
		return "", fault.Permanentf("Correct the image's URL.", "%w", err)
	}
	var write script.Script
	switch suffix := path.Ext(address.Path); suffix {
	case ".raw":
		write = streamToDisk(image, "cat")
	case ".xz":
		write = streamToDisk(image, "xz -dc")
	case ".gz":
		write = streamToDisk(image, "gzip -dc")
	case ".zst":
		write = streamToDisk(image, "zstd -dc")
	case ".qcow2", ".img":
		write = convertToDisk(image)
	default:
		return "", fault.Permanentf("Use an image that ends in .raw, .xz, .gz, .zst, .qcow2 or .img.", "cannot tell the format of %s", image.URL)
	}
	return script.Join(onlyInRescue, wipeDisk, write, script.Command("sync")), nil
}

var wipeDisk = script.Command("blkdiscard", "-f", disk)

// streamToDisk hashes the download on its way, as the rescue system has no room for a raw image.
// One that cannot be unpacked is still read to its end, so that the hash says whether it is the published one.
func streamToDisk(image catalog.Download, unpack string) script.Script {
	unpack = "{ " + unpack + " || { cat >/dev/null; touch /tmp/image.broken; }; }"
	return script.Join(
		"rm -f /tmp/image.pipe /tmp/image.broken\nmkfifo /tmp/image.pipe\n",
		"sha256sum </tmp/image.pipe >/tmp/image.sum &\nhasher=$!\n",
		script.Shell(script.Curl+" | tee /tmp/image.pipe | "+unpack+" | dd of=%s bs=4M iflag=fullblock conv=fsync", image.URL, disk),
		`wait "$hasher"`+"\nsum=$(cat /tmp/image.sum)\n",
		script.CheckSum(image.URL, image.SHA256, wipeDisk),
		"[ ! -e /tmp/image.broken ]\n")
}

// convertToDisk is for formats that cannot be read from a pipe. An .img file may be raw or qcow2.
func convertToDisk(image catalog.Download) script.Script {
	const file = "/tmp/image"
	return script.Join(
		script.Fetch(script.Download{URL: image.URL, SHA256: image.SHA256, Path: file, Mode: 0o600}),
		script.Command("qemu-img", "convert", "-O", "host_device", file, disk))
}

// LeaveRescue reboots into the disk, unless that is what runs already.
func LeaveRescue() script.Script {
	return script.Shell(`if [ "$(hostname)" = %s ]; then systemctl --no-block reboot; fi`, RescueHostname)
}

// ReadFromDisk prints a file under /var of the system on the server's disk, which it does not change.
// Fedora CoreOS keeps that folder beside its deployments.
func ReadFromDisk(file string) script.Script {
	const mount = "/mnt/slipway"
	return script.Join(
		onlyInRescue,
		script.Command("mkdir", "-p", mount),
		script.Shell("umount %s 2>/dev/null || true", mount),
		script.Shell("for device in %s*; do", disk),
		script.Shell(`mount -o ro "$device" %s 2>/dev/null || continue`, mount),
		script.Shell(`for file in %[1]s%[2]s %[1]s/ostree/deploy/*%[2]s; do`, mount, file),
		script.Shell(`if [ -e "$file" ]; then cat "$file"; umount %s; exit 0; fi`, mount),
		"done\n",
		script.Command("umount", mount),
		"done\n")
}
