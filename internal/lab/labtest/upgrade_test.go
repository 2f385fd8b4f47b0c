//go:build lab && labfull

package labtest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/lab/parts"
)

const oldRelease, newRelease = "v1.33.4", "v1.34.3"

// callersManifest is a DaemonSet, which no drain stops.
const callersManifest = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: caller}
spec:
  selector: {matchLabels: {app: caller}}
  template:
    metadata: {labels: {app: caller}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: probe, image: %q, args: [call, "http://%s"]}]
`

func (c *care) upgradeOnSchedule() {
	c.checkRelease()
	callers := c.startCallers()
	opens := time.Now().UTC().Add(80 * time.Second).Truncate(time.Minute)
	c.slipway("apply", "--yes", "-f", c.file(careFile+fmt.Sprintf("upgrades: {window: any=%s, duration: 2h, to: minor}\n", opens.Format("15:04"))))
	if next := c.status().Upgrades.NextRun; !next.Equal(opens) {
		c.Fatalf("the next run is at %s, want %s", next, opens)
	}

	c.onOneOf(c.controlPlanes, "kubeadm is upgrading the first control plane", "pgrep --full '^kubeadm upgrade apply'")
	if time.Now().Before(opens) {
		c.Fatalf("the window opens only at %s", opens)
	}
	c.killEngine()
	c.slipway("watch", "lab")
	c.step("the upgrade has ended")

	if s := c.status(); s.Phase != "running" || s.Version != newRelease {
		c.Fatalf("the cluster is %s at %s", s.Phase, s.Version)
	}
	c.checkMembers()
	c.release = newRelease
	c.checkRelease()
	c.checkNoneCordoned()
	c.eventually("Deployment shop is ready", c.shop.ready)
	c.checkCalls(callers)
	c.kubectl("delete", "daemonset", "caller")
}

// startCallers has a pod on every node call the shop, and returns their names once each has had an answer.
func (c *care) startCallers() (names []string) {
	c.Helper()
	// A Service takes a moment to reach every node's rules, and that is no failure of an upgrade.
	address := c.kubectl("get", "service", c.shop.name, "--output=jsonpath={.spec.clusterIP}")
	for _, node := range slices.Concat(c.controlPlanes, c.workers) {
		c.onOneOf([]string{node}, node+" reaches the Service", "curl --fail --max-time 2 http://"+address)
	}
	c.apply(fmt.Sprintf(callersManifest, parts.ProbeImage, address))
	c.kubectl("rollout", "status", "daemonset/caller")
	return strings.Fields(c.kubectl("get", "pods", "--selector=app=caller", "--output=jsonpath={.items[*].metadata.name}"))
}

func (c *care) checkCalls(callers []string) {
	c.Helper()
	if len(callers) != len(c.controlPlanes)+len(c.workers) {
		c.Fatalf("the callers are %v, want one on each node", callers)
	}
	for _, name := range callers {
		pod, err := decode[corev1.Pod](kubectl("get", "pod", name, "--output=json"))
		c.must(err)
		if pod.Status.ContainerStatuses[0].RestartCount > 0 {
			c.Errorf("the caller on %s was restarted, and has lost its count", pod.Spec.NodeName)
		}
		tally, err := decode[struct {
			Answers  map[string]int
			Failures []string
			Slowest  time.Duration
		}](kubectl("get", "--raw", "/api/v1/namespaces/default/pods/"+name+":8080/proxy/"))
		c.must(err)
		c.step("from %s: answers %v, %d failures, the slowest call %s", pod.Spec.NodeName, tally.Answers, len(tally.Failures), tally.Slowest.Round(time.Millisecond))
		if len(tally.Failures) > 0 || len(tally.Answers) != len(c.workers) {
			c.Errorf("want answers from every worker, and none of these:\n%s", strings.Join(tally.Failures, "\n"))
		}
	}
}

// checkRelease asks each API server itself.
func (c *care) checkRelease() {
	c.Helper()
	all, err := nodes()
	c.must(err)
	for _, node := range all {
		if got := node.Status.NodeInfo.KubeletVersion; got != c.release {
			c.Fatalf("the kubelet of %s is at %s, want %s", node.Name, got, c.release)
		}
	}
	for _, node := range c.controlPlanes {
		version, err := decode[struct{ GitVersion string }](c.kubectlOn(node, "get --raw /version"))
		c.must(err)
		if version.GitVersion != c.release {
			c.Fatalf("the API server of %s is at %s, want %s", node, version.GitVersion, c.release)
		}
	}
	c.step("every kubelet and API server is at %s", c.release)
}
