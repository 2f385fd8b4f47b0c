package e2e_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

const escape = "\x1b["

func TestPipeGetsPlainProgressAndResultsApart(t *testing.T) {
	w := harness.Start(t)

	created := w.Must("create", "-f", w.File(pair), "-o", "json")

	require.NotContains(t, created.Stderr, escape)
	require.Contains(t, created.Stderr, w.Name+"-control-1")
	require.Contains(t, created.Stderr, w.Name+"-web-1")
	result, later := harness.JSON[harness.Status](created), w.Status()
	// The nodes are asked for these once the cluster is at rest.
	later.CertificatesExpireAt, later.NewestBackup = result.CertificatesExpireAt, result.NewestBackup
	require.Equal(t, later, result)

	fields := harness.JSON[map[string]any](w.Must("status", w.Name, "-o", "json"))
	require.Subset(t, slices.Collect(maps.Keys(fields)), []string{
		"name", "id", "phase", "version", "location", "network", "endpoint", "ipv4Address",
		"podCIDRs", "serviceCIDRs", "labels", "createdAt", "updatedAt", "operation", "pools",
	})
}

func TestTerminalGetsLiveProgressAndMustConfirmADelete(t *testing.T) {
	w := harness.Start(t)
	screen := w.OnTerminal("", "create", "-f", w.File(pair)).Exits(harness.Done).Says(w.Name+"-control-1", w.Name+"-web-1", "kubectl")
	require.Contains(t, screen.Stdout, escape)

	w.Fails("delete", w.Name).Says("no terminal", "--yes")
	w.Script(`echo "$NAME" | slipway delete "$NAME"`).Exits(harness.Failed)
	w.OnTerminal("y", "delete", w.Name).Exits(harness.Failed).Says("etcd", "volumes are kept", "not confirmed")
	require.Empty(t, w.Requests("DELETE /*/*"))
	w.RequireRunning(1, 1)

	w.OnTerminal(w.Name, "delete", w.Name).Exits(harness.Done)
	w.RequireGone(harness.Snapshot{})
}
