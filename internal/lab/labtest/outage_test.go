//go:build lab && labfull

package labtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// This is what a cluster does by itself, with no operation of slipway's running.
func TestServersFail(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create()
		web := workload{name: "web", replicas: 2, minAvailable: 2}
		l.deploy(web)
		_, err := kubectl("drain", worker, "--pod-selector=app=web", "--timeout=3s")
		if err == nil || !strings.Contains(err.Error(), "disruption budget") {
			l.Fatalf("the budget did not block a drain: %v", err)
		}
		_, err = kubectl("uncordon", worker)
		l.must(err)

		victim := l.controlPlaneWithoutCloudController()
		others := without(controlPlanes, victim)
		l.powerOff(victim)
		l.eventually("the load balancer has dropped "+victim, func() error { return l.balancesOver(others...) })
		l.eventually("its Node is marked as shut down", func() error {
			taints, err := kubectl("get", "node", victim, "--output=jsonpath={.spec.taints[*].key}")
			if err == nil && !strings.Contains(taints, "node.cloudprovider.kubernetes.io/shutdown") {
				return fmt.Errorf("its taints are %s", taints)
			}
			return err
		})

		l.powerOn(victim)
		l.eventually("it is Ready again", func() error { return nodesAre(allNodes...) })
		l.eventually("it is back in etcd", func() error { return etcdIs(controlPlanes...) })
		l.eventually("it is back in the load balancer", func() error { return l.balancesOver(controlPlanes...) })
		l.askFrom(victim, web)

		pods, err := kubectl("get", "node", victim, "--output=jsonpath={.spec.podCIDR}")
		l.must(err)
		old := l.server(victim)
		l.deleteServer(victim)
		l.eventually("the deleted server's Node is gone", func() error { return nodesAre(without(allNodes, victim)...) })
		l.eventually("so is the route to its pods", func() error {
			route, err := on(worker, "ip route show "+pods)
			if route != "" {
				return fmt.Errorf("%s still has %s", worker, route)
			}
			return err
		})
		l.askFrom(others[0], web)

		l.createLike(old)
		l.eventually("a new server of that name reaches the API through the load balancer", func() error {
			_, err := on(victim, "curl -fsk --max-time 3 https://"+l.loadBalancer().PrivateNet[0].IP.String()+":6443/readyz")
			return err
		})
		if targets := l.loadBalancer().Targets[0].Targets; len(targets) != len(controlPlanes) {
			l.Errorf("the load balancer has %d targets, want the new server among %d", len(targets), len(controlPlanes))
		}
		l.deleteCluster()
	})
}

// controlPlaneWithoutCloudController avoids the five minutes after which Kubernetes moves a pod off a dead node.
func (l *lab) controlPlaneWithoutCloudController() string {
	l.Helper()
	host, err := kubectl("get", "pods", "--namespace=kube-system", "--selector=app=hcloud-cloud-controller-manager", "--output=jsonpath={.items[0].spec.nodeName}")
	l.must(err)
	return without(controlPlanes, host)[0]
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

func (l *lab) powerOff(name string) {
	l.Helper()
	l.await(l.cloud.Server.Poweroff(l.Context(), l.server(name)))
}

func (l *lab) powerOn(name string) {
	l.Helper()
	l.await(l.cloud.Server.Poweron(l.Context(), l.server(name)))
}

func (l *lab) deleteServer(name string) {
	l.Helper()
	result, response, err := l.cloud.Server.DeleteWithResult(l.Context(), l.server(name))
	l.must(err)
	l.await(result.Action, response, nil)
}

// createLike orders a bare server with another's name, labels and network.
func (l *lab) createLike(old *hcloud.Server) {
	l.Helper()
	result, response, err := l.cloud.Server.Create(l.Context(), hcloud.ServerCreateOpts{
		Name: old.Name, Labels: old.Labels, ServerType: old.ServerType, Image: old.Image, Location: old.Location,
		Networks: []*hcloud.Network{old.PrivateNet[0].Network},
	})
	l.await(result.Action, response, err)
}

func (l *lab) await(action *hcloud.Action, _ *hcloud.Response, err error) {
	l.Helper()
	l.must(err)
	l.must(l.cloud.Action.WaitFor(l.Context(), action))
	l.step("%s has ended", action.Command)
}
