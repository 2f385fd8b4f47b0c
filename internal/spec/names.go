package spec

import (
	"fmt"
	"math/rand/v2"
	"regexp"
)

// A node is named CLUSTER-POOL-N, and a host name has at most 63 characters. These leave five for N.
const (
	maxClusterName = 32
	maxPoolName    = 24
)

var nameSyntax = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// CheckName says why name cannot be a cluster's, or returns nil.
func CheckName(name string) error { return checkName(name, maxClusterName) }

func checkName(name string, longest int) error {
	switch {
	case !nameSyntax.MatchString(name):
		return fmt.Errorf("%s is not a valid name: use lower-case letters and digits, with hyphens between them", quote(name))
	case len(name) > longest:
		return fmt.Errorf("%s has %d characters; to fit in a host name it may have %d", quote(name), len(name), longest)
	}
	return nil
}

var (
	adjectives = []string{
		"amber", "bold", "brisk", "calm", "clear", "deep", "early", "fair", "fleet", "keen", "lucky", "misty",
		"noble", "proud", "quiet", "salty", "silver", "steady", "stout", "sunny", "swift", "tidy", "true", "windy",
	}
	vessels = []string{
		"barge", "barque", "brig", "canoe", "clipper", "cog", "coracle", "cutter", "dhow", "dinghy", "dory", "ferry",
		"galley", "kayak", "ketch", "launch", "lugger", "punt", "schooner", "skiff", "sloop", "tender", "tug", "yawl",
	}
)

// RandomName is a cluster name such as "brisk-ketch-417". Workflow code must not call it directly.
func RandomName() string {
	pick := func(words []string) string { return words[rand.IntN(len(words))] }
	return fmt.Sprintf("%s-%s-%03d", pick(adjectives), pick(vessels), rand.IntN(1000))
}
