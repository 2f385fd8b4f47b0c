package spec

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	versionSyntax = regexp.MustCompile(`^1\.(0|[1-9]\d{0,2})(\.(0|[1-9]\d{0,2})(\+k3s[1-9]\d?)?)?$`)
	// Which locations, types and images exist is for Hetzner to say; this is only their shape.
	hetznerName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)
	sha256Hex   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	diskEndings = []string{".raw", ".img", ".qcow2", ".xz", ".gz", ".zst"}
)

// Check holds a cluster that was parsed and then changed in memory to the rules of a file.
// Any error is of type Problems, with paths such as pools.web.count and no positions.
func (c Cluster) Check() error {
	var r report
	r.checkCluster(c)
	return r.err()
}

func (r *report) checkCluster(c Cluster) {
	if c.Name != "" {
		r.checkName("name", c.Name, maxClusterName)
	}
	r.checkHetznerName("location", c.Location, "fsn1")
	r.checkLabels("labels", c.Labels, reservedAtHetzner)
	if c.Protect && c.Expires != 0 {
		r.add("expires", "a cluster with protect cannot expire; remove one of the two")
	}
	r.checkVersion("kubernetes.version", c.Kubernetes)
	r.checkOS("os", c.OS, c.OS)
	r.checkPools("pools", c)
	r.checkUpgrades("upgrades", c.Upgrades)
	r.checkBackups("backups", c.Backups)
}

func (r *report) checkName(p path, name string, longest int) {
	if err := checkName(name, longest); err != nil {
		r.add(p, "%v", err)
	}
}

func (r *report) checkHetznerName(p path, name, example string) {
	if name == "" {
		r.add(p, "is required, such as %s", example)
	} else if !hetznerName.MatchString(name) {
		r.add(p, "%s is not a name like %s", quote(name), example)
	}
}

func (r *report) checkVersion(p path, k Kubernetes) {
	if err := k.Distribution.CheckVersion(k.Version); err != nil {
		r.add(p, "%v", err)
	}
}

// CheckVersion refuses what cannot name a release of the distribution. Empty is its default.
func (d Distribution) CheckVersion(version string) error {
	switch {
	case version == "", IsChannel(version):
	case !versionSyntax.MatchString(version):
		return fmt.Errorf("%s is not a minor version such as 1.36, an exact one such as 1.36.3, stable or latest", quote(version))
	case strings.Contains(version, "+k3s") && d != K3s:
		return fmt.Errorf("%s is a release of k3s, not %s; remove the + and what follows", version, d)
	}
	return nil
}

// checkOS checks the values that a section sets itself, then the whole that it ends up with.
func (r *report) checkOS(p path, own, whole OS) {
	own, whole = own.disk(), whole.disk()
	if slices.Contains(laterImages, own.Image) {
		r.add(p.key("image"), "the image %q is %s", own.Image, notSupported)
	} else if own.Image != "" {
		r.checkHetznerName(p.key("image"), own.Image, defaultImage)
	}
	if own.URL != "" {
		r.checkDiskURL(p.key("url"), own.URL)
	}
	if own.SHA256 != "" && !sha256Hex.MatchString(own.SHA256) {
		r.add(p.key("sha256"), "must be 64 hexadecimal digits, as sha256sum prints them")
	}

	switch {
	case own == OS{}:
	case whole.Image != "" && whole != OS{Image: whole.Image}:
		r.add(p, "the image %s takes no url, sha256 or family; those name a disk image of your own instead", quote(whole.Image))
	case whole.Image == "":
		for _, part := range []struct{ key, value string }{
			{"url", whole.URL}, {"sha256", whole.SHA256}, {"family", string(whole.Family)},
		} {
			if part.value == "" {
				r.add(p.key(part.key), "is required: a disk image of your own needs url, sha256 and family (%s)", whole.Family.choices())
			}
		}
	}
}

// checkDiskURL never repeats the URL, which may hold a password.
func (r *report) checkDiskURL(p path, address string) {
	disk, err := url.Parse(address)
	switch {
	case err != nil || disk.Scheme != "http" && disk.Scheme != "https" || disk.Hostname() == "" || strings.Contains(address, " "):
		r.add(p, "must be an http or https URL, without spaces")
	case disk.User != nil:
		r.add(p, "must not hold a user name or password, since it is stored and shown in clear")
	case !slices.ContainsFunc(diskEndings, func(ending string) bool { return strings.HasSuffix(disk.Path, ending) }):
		r.add(p, "its path must end in one of %s, which tells the disk's format", strings.Join(diskEndings, ", "))
	}
}
