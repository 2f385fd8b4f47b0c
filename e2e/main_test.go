// Package e2e_test runs the real binary, with its engine, against the simulator. It looks only at what
// a user could: exit statuses, messages, and what the cloud, the machines and the clusters hold.
package e2e_test

import (
	"testing"

	"github.com/slipway/slipway/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Each cluster is the smallest that has what a test needs.
var (
	single = harness.Pools(1, 0)
	pair   = harness.Pools(1, 1)
	// balanced has a load balancer, and control planes that join.
	balanced = harness.Pools(3, 0)
)

const (
	coreOS  = "os: {image: fedora-coreos}\n"
	kubeadm = "kubernetes: {distribution: kubeadm}\n"
)
