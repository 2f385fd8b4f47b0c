package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/session"
	"github.com/slipway/slipway/internal/timing"
)

type measurement struct {
	name        string
	took, floor time.Duration
	// limit is the target as a time. Zero means that there is none.
	limit    time.Duration
	requests int64
	// peakKiB is the engine's, from its start to the end of this row.
	peakKiB int
}

func (m measurement) missed() bool { return m.limit > 0 && m.took > m.limit }

// stage is where one scenario plays.
type stage struct {
	world *sim.World
	shell harness.Shell
	dir   string
	// requests counts slipway's, and not those of the cluster's own controllers.
	requests atomic.Int64
}

// play measures each row in turn.
func (s scenario) play(ctx context.Context, program string, speed float64, report func(measurement)) (err error) {
	var st stage
	if st.world, err = sim.Start(sim.Options{Speed: speed, Middleware: st.count}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.world.Close()) }()
	home, err := session.NewHome()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, home.Close()) }()
	st.shell, st.dir = harness.NewShell(program, home).With(st.world.Env()...), home.Dir
	if err := os.WriteFile(filepath.Join(st.dir, clusterFile), []byte("name: "+cluster+"\n"+s.file), 0o600); err != nil {
		return err
	}

	for _, r := range s.rows {
		m, err := st.measure(ctx, r)
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		m.name = s.name + ": " + r.name
		if r.floor != nil {
			m.floor = r.floor(latency.Default().AtSpeed(speed))
		}
		if speed == 1 {
			m.limit = cmp.Or(r.limit, time.Duration(r.target*float64(m.floor)))
		}
		report(m)
	}
	return nil
}

func (st *stage) count(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		st.requests.Add(1)
		api.ServeHTTP(w, r)
	})
}

func (st *stage) measure(ctx context.Context, r row) (m measurement, err error) {
	if r.busy {
		if err := st.occupy(ctx, r.nodes); err != nil {
			return m, err
		}
	}
	cmd := st.shell.Slipway(ctx, r.args...)
	cmd.Dir = st.dir
	st.requests.Store(0)
	start := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		return m, fmt.Errorf("%w\n%s", err, output)
	}
	m.took, m.requests = time.Since(start), st.requests.Load()
	if err := st.check(r.nodes); err != nil {
		return m, err
	}
	pid, err := st.shell.EnginePID(ctx)
	if err == nil {
		m.peakKiB, err = peakMemory(pid)
	}
	return m, err
}

const workload = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: default}, spec: {
  replicas: %d, selector: {matchLabels: {app: shop}}, template: {metadata: {labels: {app: shop}}, spec: {
    tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}], containers: [{name: shop, image: shop}]}}}}`

// occupy returns when every node runs a pod that a drain must move.
func (st *stage) occupy(ctx context.Context, nodes int) error {
	cluster := st.world.Clusters.All()[0]
	if err := cluster.Apply(fmt.Sprintf(workload, 3*nodes)); err != nil {
		return err
	}
	return timing.Poll(ctx, time.Second, time.Minute, func() error {
		occupied := map[string]bool{}
		for _, pod := range cluster.Pods("default") {
			if pod.Ready {
				occupied[pod.Node] = true
			}
		}
		if len(occupied) < nodes {
			return fmt.Errorf("only %d of %d nodes run a pod", len(occupied), nodes)
		}
		return nil
	})
}

// check keeps a command that ends early from passing for a fast one.
func (st *stage) check(nodes int) error {
	if nodes == 0 {
		if left := st.world.Inventory(); len(left) > 0 {
			return fmt.Errorf("the project still has %v", left)
		}
		return nil
	}
	ready := 0
	for _, c := range st.world.Clusters.All() {
		ready += len(c.ReadyNodes())
		for _, d := range kubernetes.List[*appsv1.DaemonSet](c) {
			if d.Status.NumberReady != d.Status.DesiredNumberScheduled {
				return fmt.Errorf("%s has not rolled out", d.Name)
			}
		}
	}
	if ready != nodes {
		return fmt.Errorf("%d nodes are Ready, not %d", ready, nodes)
	}
	return nil
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory is the most that a process has had resident, in KiB.
func peakMemory(pid int) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if match := highWaterMark.FindSubmatch(status); match != nil {
		return strconv.Atoi(string(match[1]))
	}
	return 0, errors.Join(errors.New("the engine's peak memory is read from Linux's /proc"), err)
}
