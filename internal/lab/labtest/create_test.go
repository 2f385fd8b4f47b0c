//go:build lab

package labtest

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/lab/parts"
)

// The nodes of examples/lab.yaml.
const worker = "lab-web-1"

var (
	controlPlanes = []string{"lab-control-1", "lab-control-2", "lab-control-3"}
	allNodes      = append(slices.Clone(controlPlanes), worker)
)

func TestCreateAndDelete(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create()
		l.checkCluster()
		l.checkSafety()
		l.checkUnplugIsRefused()
		l.deleteCluster()
	})
}

// create keeps what a failure leaves, so that its logs can be shown.
func (l *lab) create(flags ...string) {
	l.Helper()
	l.slipway(append([]string{"create", "--keep-on-failure", "-f", projectFile("examples/lab.yaml")}, flags...)...)
	l.step("create has returned")
}

// checkCluster checks a cluster whose create has just ended.
func (l *lab) checkCluster() {
	l.Helper()
	l.must(nodesAre(allNodes...))
	all, err := nodes()
	l.must(err)
	for _, node := range all {
		system := node.Status.NodeInfo.OSImage
		if fromRescue := strings.Contains(system, parts.DiskImage); fromRescue != (node.Name == worker) {
			l.Errorf("%s runs %q, but the worker alone is installed from rescue", node.Name, system)
		}
	}
	l.eventually("etcd has three healthy members", func() error { return etcdIs(controlPlanes...) })
	l.eventually("the load balancer has three healthy targets", func() error { return l.balancesOver(controlPlanes...) })

	web := workload{name: "web", pool: "web", replicas: 1}
	l.deploy(web)
	if answer := l.askFrom(controlPlanes[1], web); answer != worker {
		l.Fatalf("the Service answered %q, want %s", answer, worker)
	}
}

func (l *lab) checkSafety() {
	l.Helper()
	stored, err := etcdctl(controlPlanes[0], "get", "--print-value-only", "/registry/secrets/kube-system/hcloud")
	l.must(err)
	if !strings.HasPrefix(stored, "k8s:enc:") || strings.Contains(stored, os.Getenv("HCLOUD_TOKEN")) {
		l.Error("etcd holds the Hetzner token unencrypted")
	}
	// sshd, the kubelet and kube-proxy all listen on the public address.
	address := l.server(controlPlanes[0]).PublicNet.IPv4.IP.String()
	for port, open := range map[string]bool{"22": true, "10250": false, "10256": false} {
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(address, port), 2*time.Second)
		if err == nil {
			_ = conn.Close()
		}
		if open != (err == nil) {
			l.Errorf("port %s of %s: want open to be %t, got error %v", port, controlPlanes[0], open, err)
		}
	}
}

// The lab cannot rewire a host, so the API must not pretend that it has.
func (l *lab) checkUnplugIsRefused() {
	l.Helper()
	server := l.server(worker)
	_, _, err := l.cloud.Server.DetachFromNetwork(l.Context(), server, hcloud.ServerDetachFromNetworkOpts{Network: server.PrivateNet[0].Network})
	if !hcloud.IsError(err, hcloud.ErrorUnsupportedError) {
		l.Errorf("detaching %s from its network: got %v, want it refused as unsupported", worker, err)
	}
}

func (l *lab) deleteCluster() {
	l.Helper()
	l.slipway("delete", "lab", "--yes")
	if left := l.inventory(); len(left) > 0 {
		l.Fatalf("delete has left %v", left)
	}
	l.step("the API lists nothing")
}
