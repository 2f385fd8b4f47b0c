package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/fault"
)

// Download is one exact file.
type Download struct {
	URL    string `json:"url"`
	SHA256 string `json:"sha256"`
}

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Resolve finds the file of one release and architecture, with its published checksum.
func (f File) Resolve(ctx context.Context, release string, arch Arch) (Download, error) {
	url, irregular := f.ArchURLs[arch]
	if !irregular {
		url = f.URL
	}
	url, checksums := expand(url, release, arch), expand(f.Checksums, release, arch)
	list, err := get(ctx, checksums)
	if err != nil {
		return Download{}, err
	}
	name := fileName(url)
	for line := range strings.Lines(string(list)) {
		fields := strings.Fields(line)
		// sha256sum calls its standard input "-".
		named := len(fields) == 2 && slices.Contains([]string{name, "-"}, path.Base(strings.TrimPrefix(fields[1], "*")))
		if !named && len(fields) != 1 {
			continue
		}
		if sum := strings.ToLower(fields[0]); sha256Hex.MatchString(sum) {
			return Download{URL: url, SHA256: sum}, nil
		}
	}
	return Download{}, fault.Permanentf(downloadAdvice, "%s has no SHA-256 for %s", checksums, name)
}

// fileName is what a list of checksums calls a download: unescaped, and without the URL's query.
func fileName(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		address = parsed.Path
	}
	return path.Base(address)
}

// Resolve finds the image's current disk for an architecture.
func (i Image) Resolve(ctx context.Context, arch Arch) (Download, error) {
	if i.Disk != nil {
		return i.Disk.Resolve(ctx, "", arch)
	}
	text, err := get(ctx, i.Stream)
	if err != nil {
		return Download{}, err
	}
	var s stream
	if err := json.Unmarshal(text, &s); err != nil {
		return Download{}, fmt.Errorf("read %s: %w", i.Stream, err)
	}
	disk := s.Architectures[streamArch[arch]].Artifacts["hetzner"].Formats["raw.xz"].Disk
	if disk.Location == "" || !sha256Hex.MatchString(disk.SHA256) {
		return Download{}, fault.Permanentf(downloadAdvice, "%s has no Hetzner disk for %s", i.Stream, arch)
	}
	return Download{URL: disk.Location, SHA256: disk.SHA256}, nil
}

// stream is the part of Fedora CoreOS stream metadata that locates a disk.
type stream struct {
	Architectures map[string]struct {
		Artifacts map[string]struct {
			Formats map[string]struct {
				Disk struct{ Location, SHA256 string }
			}
		}
	}
}

var streamArch = map[Arch]string{AMD64: "x86_64", ARM64: "aarch64"}

// Download is the addon's manifest. Its hash is empty if the catalog has no pin.
func (a Addon) Download() Download {
	return Download{URL: expand(a.URL, a.Version, ""), SHA256: a.SHA256}
}

// Entry looks a name up in one of the catalog's tables; what says which table it is.
func Entry[T any](table map[string]T, what, name string) (T, error) {
	entry, ok := table[name]
	if !ok {
		return entry, fault.Permanentf("Add it to the catalog that SLIPWAY_CATALOG names, or unset that variable.",
			"the catalog has no %s %q, only %s", what, name, strings.Join(slices.Sorted(maps.Keys(table)), ", "))
	}
	return entry, nil
}

func expand(template, version string, arch Arch) string {
	return strings.NewReplacer("{version}", strings.ReplaceAll(version, "+", "%2B"), "{arch}", string(arch)).Replace(template)
}
