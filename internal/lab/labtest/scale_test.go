//go:build lab && labfull

package labtest

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
)

const secondWorker = "lab-web-2"

func (c *life) grow() {
	before := c.serverIDs()
	c.slipway("scale", "lab", "web", "2")
	c.workers = []string{worker, secondWorker}
	c.checkMembers()
	if after := c.serverIDs(); !slices.Equal(after[:len(before)], before) {
		c.Fatalf("the servers were %v, and are %v", before, after)
	}
	c.shop = workload{name: "shop", pool: "web", replicas: 2, minAvailable: 2}
	c.deploy(c.shop)
	c.askFrom(secondWorker, c.shop)
}

func (c *life) shrinkAgainstTheBudget() {
	pods := c.podsOf(c.shop)
	c.slipwayFails(`--yes`, "scale", "lab", "web", "1")
	c.slipwayFails(`pod default/shop-\S+ is held by disruption budget default/shop`, "scale", "lab", "web", "1", "--yes")

	c.checkMembers()
	c.checkNoneCordoned()
	if after := c.podsOf(c.shop); after != pods {
		c.Fatalf("the pods were %s, and are %s", pods, after)
	}
}

func (c *life) shrink() {
	pods := c.kubectl("get", "node", secondWorker, "--output=jsonpath={.spec.podCIDR}")
	c.shop.minAvailable = 1
	c.deploy(c.shop)

	c.slipway("scale", "lab", "web", "1", "--yes")
	if left := c.kubectl("get", "pods", "--field-selector=spec.nodeName="+secondWorker, "--output=name"); left != "" {
		c.Fatalf("%s was deleted before its kubelet was done with %s", secondWorker, left)
	}
	c.workers = []string{worker}
	c.checkMembers()
	c.eventually("the evicted pod runs again", c.shop.ready)
	c.eventually("the route to the removed node's pods is gone", func() error {
		route, err := on(worker, "ip route show "+pods)
		if route != "" {
			return fmt.Errorf("%s still has %s", worker, route)
		}
		return err
	})
}

func (c *life) autoscale() {
	const added = "lab-batch-1"
	c.applyWithPools("  - {name: batch, type: cx23, autoscale: {min: 0, max: 2}}\n")
	c.checkMembers()

	report := workload{name: "report", pool: "batch", replicas: 1}
	c.deploy(report)
	c.slipway("watch", "lab")
	c.workers = []string{worker, added}
	c.checkMembers()
	if answer := c.askFrom(worker, report); answer != added {
		c.Fatalf("the Service answered %q, want %s", answer, added)
	}

	c.kubectl("delete", "deployment", report.name)
	c.applyWithPools("")
	c.workers = []string{worker}
	c.checkMembers()
}

func (l *lab) podsOf(w workload) string {
	l.Helper()
	return l.kubectl("get", "pods", "--selector=app="+w.name, "--output=name")
}

// slipwayFails expects exit status 1, and a message that matches.
func (l *lab) slipwayFails(message string, args ...string) {
	l.Helper()
	cmd := exec.Command(projectFile("bin/slipway"), args...)
	said, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !regexp.MustCompile(message).Match(said) {
		l.Fatalf("%s: %v, want exit status 1 and %q\n%s", cmd, err, message, said)
	}
	l.step("%v has failed, as it should:\n%s", args, said)
}
