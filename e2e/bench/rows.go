package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim/latency"
)

const (
	// cluster is the name of every scenario's cluster, and clusterFile where its file is.
	cluster     = "bench"
	clusterFile = "cluster.yaml"

	createTarget = 1.15
)

// A scenario is one cluster in a world of its own, with an engine that has never run.
type scenario struct {
	name string
	// file is the cluster file, without its name.
	file string
	rows []row
}

// A row is one command to time.
type row struct {
	name  string
	args  []string
	floor func(latency.Profile) time.Duration
	// target is the most that the time may be, in floors. Zero means that there is none.
	target float64
	// nodes is how many must be Ready afterwards. With none, the project must be empty.
	nodes int
}

var scenarios = []scenario{
	{"k3s", harness.Pools(3, 3), []row{create(6, latency.Profile.CreateFloor), deletion}},
	{"rescue", "os: {image: fedora-coreos}\n" + harness.Pools(3, 3), []row{create(6, latency.Profile.RescueCreateFloor)}},
	{"kubeadm", "kubernetes: {distribution: kubeadm}\n" + harness.Pools(3, 3), []row{create(6, latency.Profile.KubeadmCreateFloor)}},
	{"large", harness.Pools(3, 96), []row{create(99, latency.Profile.CreateFloor), deletion}},
}

func create(nodes int, floor func(latency.Profile) time.Duration) row {
	return row{name: fmt.Sprintf("create %d nodes", nodes), args: []string{"create", "-f", clusterFile}, floor: floor, target: createTarget, nodes: nodes}
}

var deletion = row{name: "delete", args: []string{"delete", cluster, "--yes"}, floor: latency.Profile.DeleteFloor}

func scenarioNames() string {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return strings.Join(names, ", ")
}

// choose returns the scenarios in a list with commas.
func choose(list string) ([]scenario, error) {
	if list == "all" {
		return scenarios, nil
	}
	var chosen []scenario
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q: choose all, or from %s", name, scenarioNames())
		}
		chosen = append(chosen, scenarios[i])
	}
	return chosen, nil
}
