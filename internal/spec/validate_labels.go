package spec

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Hetzner and Kubernetes have one syntax for labels, and taints share it.
var (
	labelWord   = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)
	labelPrefix = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*$`)
)

// The prefixes and whole keys that a file may not use.
var (
	reservedAtHetzner = []string{"slipway/", "hetzner.cloud/"}
	// The kubelet, the distribution and Hetzner's controllers set these, and others act on them.
	reservedOnNodes = []string{
		"slipway/", "kubernetes.io/", "beta.kubernetes.io/", "topology.kubernetes.io/", "csi.hetzner.cloud/", "instance.hetzner.cloud/",
		"node.kubernetes.io/instance-type", controlPlaneRole, "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
	}
	// Kubernetes adds and removes these taints itself, to say what a node is and how it is.
	reservedInTaints = []string{"slipway/", "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", controlPlaneRole}
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

func (r *report) checkLabels(p path, labels map[string]string, reserved []string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		r.checkPair(p.key(key), "label", key, labels[key], reserved)
	}
}

func (r *report) checkTaints(p path, taints []Taint) {
	for i, taint := range taints {
		r.checkPair(p.item(i), "taint", taint.Key, taint.Value, reservedInTaints)
		first := slices.IndexFunc(taints, func(t Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
		if first < i {
			r.add(p.item(i), "has the same name and effect as %s; remove one of the two", p.item(first))
		}
	}
}

// checkPair checks a key and its value; kind says whether they make a label or a taint.
func (r *report) checkPair(p path, kind, key, value string, reserved []string) {
	const (
		longestPrefix = 253
		wordRule      = "up to 63 letters and digits, with - _ or . between them"
	)
	prefix, name, prefixed := strings.Cut(key, "/")
	if !prefixed {
		name = key
	}
	switch {
	case prefixed && slices.Contains(reserved, prefix+"/"):
		r.add(p, "the prefix %s/ is reserved; choose another", prefix)
	case slices.Contains(reserved, key):
		r.add(p, "the %s %s is reserved; choose another", kind, key)
	case prefixed && (len(prefix) > longestPrefix || !labelPrefix.MatchString(prefix)):
		r.add(p, "a %s's prefix must be a lower-case domain name, such as example.com", kind)
	case !labelWord.MatchString(name):
		r.add(p, "a %s's name must be %s", kind, wordRule)
	}
	if value != "" && !labelWord.MatchString(value) {
		r.add(p, "the value %s must be %s", quote(value), wordRule)
	}
}
