package kubernetes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

// maxKubeletLag is how many minor versions a kubelet may be behind an API server.
const maxKubeletLag = 3

func minorOf(release string) int { return int(version.MustParseGeneric(release).Minor()) }

// noteSkewLocked records the first breach of https://kubernetes.io/releases/version-skew-policy/.
// A control plane's kubelet talks only to its own API server.
func (c *Cluster) noteSkewLocked(started *Node) {
	for _, server := range c.etcd.voters {
		api := minorOf(server.apiVersion)
		if started.controlPlane && max(api-minorOf(started.apiVersion), minorOf(started.apiVersion)-api) > 1 {
			c.skew = cmp.Or(c.skew, fmt.Errorf("the API servers of %s (%s) and %s (%s) are more than one minor version apart",
				started.config.Name, started.apiVersion, server.config.Name, server.apiVersion))
		}
		kubelets := []*Node{started}
		if server == started {
			kubelets = slices.Collect(maps.Values(c.kubelets))
		}
		for _, kubelet := range kubelets {
			if lag := api - minorOf(kubelet.current.Version); (!kubelet.controlPlane || kubelet == server) && (lag < 0 || lag > maxKubeletLag) {
				c.skew = cmp.Or(c.skew, fmt.Errorf("the kubelet of %s (%s) may not use the API server of %s (%s)",
					kubelet.config.Name, kubelet.current.Version, server.config.Name, server.apiVersion))
			}
		}
	}
}

// noteStepLocked records a control plane that goes back, or passes over a minor version.
func (c *Cluster) noteStepLocked(started *Node) {
	if !started.controlPlane {
		return
	}
	from, to := cmp.Or(started.servedVersion, started.apiVersion), started.apiVersion
	started.servedVersion = to
	switch {
	case version.MustParseGeneric(to).LessThan(version.MustParseGeneric(from)):
		c.skew = cmp.Or(c.skew, fmt.Errorf("the API server of %s was downgraded from %s to %s", started.config.Name, from, to))
	case minorOf(to)-minorOf(from) > 1:
		c.skew = cmp.Or(c.skew, fmt.Errorf("the API server of %s skipped a minor version from %s to %s", started.config.Name, from, to))
	}
}

// UnsupportedSkew returns the first mix or change of versions that the cluster ever ran and that upstream
// does not support, or nil. The real programs let such nodes in, and so do these.
func (c *Cluster) UnsupportedSkew() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.skew
}
