package spec

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// maxNetworkMembers is Hetzner's limit on the servers and load balancers in one network.
const maxNetworkMembers = 100

var (
	versionSyntax = regexp.MustCompile(`^1\.(0|[1-9]\d{0,2})(\.(0|[1-9]\d{0,2})(\+k3s[1-9]\d?)?)?$`)
	// Which locations, types and images exist is for Hetzner to say; this is only their shape.
	hetznerName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)
	sha256Hex   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	labelWord   = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)
	labelPrefix = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*$`)

	reservedPrefixes = []string{"slipway", "hetzner.cloud"}
	diskEndings      = []string{".raw", ".img", ".qcow2", ".xz", ".gz", ".zst"}
)

func (r *report) checkCluster(c Cluster) {
	if c.Name != "" {
		r.checkName("name", c.Name, maxClusterName)
	}
	r.checkHetznerName("location", c.Location, "fsn1")
	r.checkLabels("labels", c.Labels)
	r.checkVersion("kubernetes.version", c.Kubernetes)
	r.checkOS("os", c.OS, c.OS)
	r.checkPools("pools", c)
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

func (r *report) checkLabels(p path, labels map[string]string) {
	const (
		longestPrefix = 253
		wordRule      = "up to 63 letters and digits, with - _ or . between them"
	)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		prefix, name, prefixed := strings.Cut(key, "/")
		if !prefixed {
			name = key
		}
		switch {
		case prefixed && slices.Contains(reservedPrefixes, prefix):
			r.add(p.key(key), "the prefix %s/ is reserved; choose another", prefix)
		case prefixed && (len(prefix) > longestPrefix || !labelPrefix.MatchString(prefix)):
			r.add(p.key(key), "a label's prefix must be a lower-case domain name, such as example.com")
		case !labelWord.MatchString(name):
			r.add(p.key(key), "a label's name must be %s", wordRule)
		}
		if value := labels[key]; value != "" && !labelWord.MatchString(value) {
			r.add(p.key(key), "the value %s must be %s", quote(value), wordRule)
		}
	}
}

func (r *report) checkVersion(p path, k Kubernetes) {
	switch {
	case k.Version == "":
	case slices.Contains(laterChannels, k.Version):
		r.add(p, "the channel %q is %s; use a version such as 1.36", k.Version, notSupported)
	case !versionSyntax.MatchString(k.Version):
		r.add(p, "%s is not a minor version such as 1.36, or an exact one such as 1.36.3", quote(k.Version))
	case strings.Contains(k.Version, "+k3s") && k.Distribution != K3s:
		r.add(p, "%s is a release of k3s, not %s; remove the + and what follows", k.Version, k.Distribution)
	}
}

// checkOS checks the values that a section sets itself, then the whole that it ends up with.
func (r *report) checkOS(p path, own, whole OS) {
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

func (r *report) checkPools(p path, c Cluster) {
	if len(c.Pools) == 0 {
		r.add(p, "is required, such as: [{name: control, role: control-plane, type: cx23}]")
		return
	}
	first := map[string]path{}
	countable := true
	for i, pool := range c.Pools {
		at := p.item(i)
		r.checkPool(at, pool)
		r.checkOS(at.key("os"), pool.OS, c.PoolOS(pool))
		if other, taken := first[pool.Name]; taken && pool.Name != "" {
			r.add(at.key("name"), "%s is also the name of %s; each pool needs its own", quote(pool.Name), other)
		} else {
			first[pool.Name] = at
		}
		countable = countable && pool.Count >= 0 && r.known(at.key("role")) && r.known(at.key("count"))
	}
	if countable {
		r.checkTotals(p, c)
	}
}

func (r *report) checkPool(p path, pool Pool) {
	if pool.Name == "" {
		r.add(p.key("name"), "is required, such as web")
	} else {
		r.checkName(p.key("name"), pool.Name, maxPoolName)
	}
	r.checkHetznerName(p.key("type"), pool.Type, "cx23")
	r.checkLabels(p.key("labels"), pool.Labels)
	switch {
	case pool.Count < 0:
		r.add(p.key("count"), "must not be negative")
	case pool.Count == 0 && pool.Role == ControlPlane:
		r.add(p.key("count"), "must be at least 1 in a control-plane pool")
	}
}

func (r *report) checkTotals(p path, c Cluster) {
	controlPlanes := c.Count(ControlPlane)
	pool := slices.IndexFunc(c.Pools, func(pool Pool) bool { return pool.Role == ControlPlane })
	switch {
	case pool < 0:
		r.add(p, "no pool has role: control-plane; a cluster needs one")
	case controlPlanes > 0 && controlPlanes%2 == 0:
		r.add(p.item(pool).key("count"), "the cluster has %d control planes, but etcd's majority needs an odd number; use %d or %d",
			controlPlanes, controlPlanes-1, controlPlanes+1)
	}

	servers, room, reason := controlPlanes+c.Count(Worker), maxNetworkMembers, ""
	if c.HasLoadBalancer() {
		room, reason = room-1, " beside the API's load balancer"
	}
	if servers > room {
		r.add(p, "%d servers are too many: a Hetzner network holds %d%s", servers, room, reason)
	}
}
