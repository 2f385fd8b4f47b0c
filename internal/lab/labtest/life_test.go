//go:build lab && labfull

package labtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// life is one cluster and what it should consist of by now. Making a cluster takes minutes, so the stages share one.
type life struct {
	*lab
	controlPlanes, workers []string
	shop                   workload
	secret                 string
}

func TestLifeOfACluster(t *testing.T) {
	inLab(t, func(l *lab) {
		// A blocked drain waits out its whole deadline.
		l.Setenv("SLIPWAY_TIME_SCALE", "0.5")
		c := &life{lab: l, controlPlanes: controlPlanes, workers: []string{worker}}
		for _, stage := range []func(){
			c.createThroughCrashes,
			c.grow,
			c.shrinkAgainstTheBudget,
			c.shrink,
			c.autoscale,
			c.storeSecret,
			c.replaceDeadFounder,
			c.rebootControlPlane,
			c.replaceLiveControlPlane,
			c.deleteCluster,
		} {
			stage()
		}
	})
}

// checkMembers holds Hetzner, Kubernetes and etcd to the same nodes. It does not wait: an operation has just ended.
func (c *life) checkMembers() {
	c.Helper()
	all := slices.Concat(c.controlPlanes, c.workers)
	c.must(sameNames("servers", c.inventory()["servers"], all))
	c.must(nodesAre(all...))
	c.must(etcdIs(c.controlPlanes...))
	c.step("the cluster is %v", all)
}

// applyWithPools applies examples/lab.yaml, which ends with its pools, with these lines added.
func (l *lab) applyWithPools(lines string) {
	l.Helper()
	example, err := os.ReadFile(projectFile("examples/lab.yaml"))
	l.must(err)
	l.slipway("apply", "-f", l.file(string(example)+lines), "--yes")
}

// file writes a temporary one, and returns its path.
func (l *lab) file(content string) string {
	l.Helper()
	file := filepath.Join(l.TempDir(), "file.yaml")
	l.must(os.WriteFile(file, []byte(content), 0o600))
	return file
}

func (l *lab) checkNoneCordoned() {
	l.Helper()
	if cordoned := l.kubectl("get", "nodes", "--field-selector=spec.unschedulable=true", "--output=name"); cordoned != "" {
		l.Fatalf("%s is left cordoned", cordoned)
	}
}

// kubectlOn goes to one control plane's own API server, past the load balancer.
func (l *lab) kubectlOn(node, args string) (string, error) {
	return on(node, fmt.Sprintf("kubectl --kubeconfig=/etc/kubernetes/admin.conf --server=https://%s:6443 %s", l.server(node).PrivateNet[0].IP, args))
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}
