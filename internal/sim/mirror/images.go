package mirror

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/slipway/slipway/internal/catalog"
)

// OwnImage is the catalog's name for the cloud-init disk, which is also the lab's name for its own.
const OwnImage = "lab-disk"

const (
	coreOSRelease = "44.20260707.3.1"
	ownDiskPath   = "/images/own-{arch}."
)

// Format is how a disk image is packed, spelt as its file name ends.
type Format string

// The forms in which the cloud-init disk is published.
const (
	Raw   Format = "raw"
	XZ    Format = "raw.xz"
	Gzip  Format = "raw.gz"
	Zstd  Format = "raw.zst"
	Qcow2 Format = "qcow2"
)

// ownDisks are the same for every mirror, and slow to compress.
var ownDisks = sync.OnceValue(func() map[string][]byte {
	disks := map[string][]byte{}
	for _, arch := range architectures {
		for _, format := range []Format{Raw, XZ, Gzip, Zstd, Qcow2} {
			disks[forArch(ownDiskPath, arch)+string(format)] = encode(Disk{OwnImage, CloudInit, arch}.Bytes(), format)
		}
	}
	return disks
})

// OwnDisk is a cloud-init disk image, for a cluster file's os.url and os.sha256.
func (m *Mirror) OwnDisk(arch catalog.Arch, format Format) catalog.Download {
	name := forArch(ownDiskPath, arch) + string(format)
	return catalog.Download{URL: m.url(name), SHA256: hash(ownDisks()[name])}
}

func (m *Mirror) publishOwnDisk() catalog.Image {
	for name, body := range ownDisks() {
		m.files[name] = File{Body: body}
		m.files[name+".sha256"] = File{Body: []byte(checksumLine(name, body))}
	}
	url := m.url(ownDiskPath + string(XZ))
	return catalog.Image{Family: string(CloudInit), Disk: &catalog.File{URL: url, Checksums: url + ".sha256"}}
}

// The shape of Fedora CoreOS stream metadata: https://github.com/coreos/stream-metadata-go.
type (
	stream struct {
		Stream        string                `json:"stream"`
		Architectures map[string]streamArch `json:"architectures"`
	}
	streamArch struct {
		Artifacts map[string]streamPlatform `json:"artifacts"`
	}
	streamPlatform struct {
		Release string                  `json:"release"`
		Formats map[Format]streamFormat `json:"formats"`
	}
	streamFormat struct {
		Disk streamDisk `json:"disk"`
	}
	streamDisk struct {
		Location           string `json:"location"`
		SHA256             string `json:"sha256"`
		UncompressedSHA256 string `json:"uncompressed-sha256"`
	}
)

func (m *Mirror) publishCoreOS() catalog.Image {
	const streamPath = "/coreos/streams/stable.json"
	s := stream{Stream: "stable", Architectures: map[string]streamArch{}}
	for arch, machine := range map[catalog.Arch]string{catalog.AMD64: "x86_64", catalog.ARM64: "aarch64"} {
		name := fmt.Sprintf("/coreos/builds/fedora-coreos-%s-hetzner.%s.%s", coreOSRelease, machine, XZ)
		raw := Disk{"fedora-coreos", Ignition, arch}.Bytes()
		packed := encode(raw, XZ)
		m.files[name] = File{Body: packed}
		disk := streamDisk{Location: m.url(name), SHA256: hash(packed), UncompressedSHA256: hash(raw)}
		s.Architectures[machine] = streamArch{map[string]streamPlatform{
			"hetzner": {Release: coreOSRelease, Formats: map[Format]streamFormat{XZ: {disk}}},
		}}
	}
	text, err := json.Marshal(s)
	must(err)
	m.files[streamPath] = File{Body: text}
	return catalog.Image{Family: string(Ignition), Stream: m.url(streamPath)}
}

// encode packs with small windows, so that a hundred machines can unpack at once in little memory.
func encode(raw []byte, format Format) []byte {
	var (
		packed bytes.Buffer
		w      io.WriteCloser
		err    error
	)
	switch format {
	case Raw:
		return raw
	case Qcow2:
		return append([]byte(qcow2Magic), raw...)
	case XZ:
		w, err = xz.WriterConfig{DictCap: diskSize}.NewWriter(&packed)
	case Zstd:
		w, err = zstd.NewWriter(&packed, zstd.WithWindowSize(diskSize), zstd.WithEncoderConcurrency(1))
	case Gzip:
		w = gzip.NewWriter(&packed)
	}
	must(err)
	_, err = w.Write(raw)
	must(err)
	must(w.Close())
	return packed.Bytes()
}
