// Bench times the real slipway in the simulator, against the floor that the cloud's own waits set.
// It exits with 1 if a row misses its target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/slipway/slipway/e2e/harness"
)

const columns = "%-26s %9s %9s %6s %7s %9s %12s%s\n"

func main() {
	only := flag.String("run", "k3s,scale,large,upgrade", "the `scenarios` to run, with commas: all, or from "+scenarioNames())
	speed := flag.Float64("speed", 1, "divide the cloud's waits by `N`; targets count only at 1")
	flag.Parse()
	if err := run(*only, *speed); err != nil {
		_, _ = fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(only string, speed float64) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	if !(speed > 0) || flag.NArg() > 0 {
		return errors.New("usage: bench [-run SCENARIOS] [-speed N], with N above 0")
	}
	dir, err := os.MkdirTemp("", "slipway-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program, err := harness.Build(dir)
	if err != nil {
		return err
	}

	fmt.Printf(columns, "OPERATION", "TIME", "FLOOR", "RATIO", "TARGET", "REQUESTS", "PEAK MEMORY", "")
	var missed []error
	for _, s := range chosen {
		if err := s.play(ctx, program, speed, func(m measurement) {
			m.print()
			if m.missed() {
				missed = append(missed, fmt.Errorf("%s missed its target", m.name))
			}
		}); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return errors.Join(missed...)
}

func (m measurement) print() {
	floor, ratio, target, verdict := "-", "-", "-", ""
	if m.floor > 0 {
		floor, ratio = seconds(m.floor), m.inFloors(m.took)
	}
	if m.limit > 0 && m.floor > 0 {
		target = m.inFloors(m.limit)
	} else if m.limit > 0 {
		target = seconds(m.limit)
	}
	if m.missed() {
		verdict = "  MISSED"
	}
	fmt.Printf(columns, m.name, seconds(m.took), floor, ratio, target, fmt.Sprint(m.requests), fmt.Sprintf("%d MiB", m.peakKiB/1024), verdict)
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func (m measurement) inFloors(d time.Duration) string {
	return fmt.Sprintf("%.2fx", d.Seconds()/m.floor.Seconds())
}
