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

	createTarget  = 1.15
	scaleTarget   = 1.10
	upgradeTarget = 1.15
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
	// limit is the most that the time may be, for a command with no floor.
	limit time.Duration
	// nodes is how many must be Ready afterwards. With none, the project must be empty.
	nodes int
	// busy puts a pod on every node first, so that each drain has its wait.
	busy bool
}

var scenarios = []scenario{
	{"k3s", harness.Pools(3, 3), []row{create(6, latency.Profile.CreateFloor), deletion}},
	{"scale", harness.Pools(3, 3), []row{create(6, latency.Profile.CreateFloor), tenMore, tenFewer, planning(6), reporting(6)}},
	{"large", harness.Pools(3, 96), []row{largeCreate, planning(99), reporting(99), deletion}},
	{"upgrade", "kubernetes: {version: '1.35'}\nupgrades: {maxUnavailable: 5}\n" + harness.Pools(3, 20), []row{create(23, latency.Profile.CreateFloor), upgrade, backup}},
	{"rescue", "os: {image: fedora-coreos}\n" + harness.Pools(3, 3), []row{create(6, latency.Profile.RescueCreateFloor)}},
	{"kubeadm", "kubernetes: {distribution: kubeadm}\n" + harness.Pools(3, 3), []row{create(6, latency.Profile.KubeadmCreateFloor)}},
}

func create(nodes int, floor func(latency.Profile) time.Duration) row {
	return row{name: fmt.Sprintf("create %d nodes", nodes), args: []string{"create", "-f", clusterFile}, floor: floor, target: createTarget, nodes: nodes}
}

var (
	deletion    = row{name: "delete", args: []string{"delete", cluster, "--yes"}, floor: latency.Profile.DeleteFloor}
	largeCreate = row{name: "create 99 nodes", args: []string{"create", "-f", clusterFile}, floor: latency.Profile.CreateFloor, nodes: 99}
	tenMore     = row{name: "ten more workers", args: []string{"scale", cluster, "web", "13"}, floor: latency.Profile.AddWorkersFloor, target: scaleTarget, nodes: 16}
	upgrade     = row{name: "upgrade 23 nodes", args: []string{"upgrade", cluster, "--to", "1.36"}, floor: latency.Profile.UpgradeFloor, target: upgradeTarget, nodes: 23, busy: true}
	backup      = row{name: "backup", args: []string{"backup", cluster}, nodes: 23}
	tenFewer    = row{name: "ten fewer workers", args: []string{"scale", cluster, "web", "3", "--yes"}, nodes: 6}
)

func planning(nodes int) row {
	return row{name: fmt.Sprintf("plan %d nodes", nodes), args: []string{"plan", "-f", clusterFile}, limit: 3 * time.Second, nodes: nodes}
}

func reporting(nodes int) row {
	return row{name: fmt.Sprintf("status of %d nodes", nodes), args: []string{"status", cluster}, limit: 200 * time.Millisecond, nodes: nodes}
}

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
