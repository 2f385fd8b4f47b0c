//go:build lab && labfull

package labtest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

func (c *life) storeSecret() {
	c.secret = rand.Text()
	c.kubectl("create", "secret", "generic", "kept", "--from-literal=text="+c.secret)
}

func (c *life) replaceDeadFounder() {
	founder := c.onOneOf(c.controlPlanes, "the founder is known", "grep InitConfiguration /etc/slipway/kubeadm.yaml")
	pods := c.podsOf(c.shop)
	c.powerOff(founder)
	c.eventually("the load balancer has dropped "+founder, func() error { return c.balancesOver(without(c.controlPlanes, founder)...) })
	c.replaceControlPlane(founder, "lab-control-4", pods)
}

func (c *life) replaceLiveControlPlane() {
	c.replaceControlPlane(c.controlPlanes[0], "lab-control-5", c.podsOf(c.shop))
}

// replaceControlPlane reads what was stored through the successor's own API server, which must have the encryption key.
func (c *life) replaceControlPlane(old, successor, pods string) {
	c.Helper()
	c.slipway("replace", "lab", old, "--yes")
	c.controlPlanes = append(without(c.controlPlanes, old), successor)
	c.eventually("the load balancer has three healthy targets", func() error { return c.balancesOver(c.controlPlanes...) })
	c.checkMembers()

	stored, err := c.kubectlOn(successor, "get secret kept --output=jsonpath={.data.text}")
	c.must(err)
	if want := base64.StdEncoding.EncodeToString([]byte(c.secret)); stored != want {
		c.Fatalf("%s reads the Secret as %q, want %q", successor, stored, want)
	}
	if after := c.podsOf(c.shop); after != pods {
		c.Fatalf("the pods were %s, and are %s", pods, after)
	}
	c.askFrom(successor, c.shop)
}

// rebootControlPlane is what a cluster does by itself, with no operation of slipway's running.
func (c *life) rebootControlPlane() {
	// Kubernetes takes five minutes to move the cloud controller off a dead node.
	host := c.kubectl("get", "pods", "--namespace=kube-system", "--selector=app=hcloud-cloud-controller-manager", "--output=jsonpath={.items[0].spec.nodeName}")
	victim := without(c.controlPlanes, host)[0]
	c.powerOff(victim)
	c.eventually("its Node is marked as shut down", func() error {
		taints, err := kubectl("get", "node", victim, "--output=jsonpath={.spec.taints[*].key}")
		if err == nil && !strings.Contains(taints, "node.cloudprovider.kubernetes.io/shutdown") {
			return fmt.Errorf("its taints are %s", taints)
		}
		return err
	})

	c.await(c.cloud.Server.Poweron(c.Context(), c.server(victim)))
	c.eventually("it is Ready again", func() error { return nodesAre(slices.Concat(c.workers, c.controlPlanes)...) })
	c.eventually("it is back in etcd", func() error { return etcdIs(c.controlPlanes...) })
	c.eventually("it is back in the load balancer", func() error { return c.balancesOver(c.controlPlanes...) })
	c.askFrom(victim, c.shop)
}

func (l *lab) powerOff(name string) {
	l.Helper()
	l.await(l.cloud.Server.Poweroff(l.Context(), l.server(name)))
}

func (l *lab) await(action *hcloud.Action, _ *hcloud.Response, err error) {
	l.Helper()
	l.must(err)
	l.must(l.cloud.Action.WaitFor(l.Context(), action))
	l.step("%s has ended", action.Command)
}
