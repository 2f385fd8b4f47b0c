//go:build full

package e2e_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

const month = 30 * 24 * time.Hour

func awaitExpiry(w *harness.World, after time.Duration) harness.Status {
	return w.AwaitStatus("the certificates last", func(s harness.Status) bool { return s.Operation == nil && time.Until(s.CertificatesExpireAt) > after })
}

func TestCertificatesAreRenewedAheadAndOnDemand(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(harness.Pools(3, 1))
	w.Apply(keepsake)
	awaitExpiry(w, 11*month)
	age := func(left time.Duration, nodes ...string) {
		for _, short := range nodes {
			require.NoError(t, w.Machines.Machine(w.Node(short)).AgeCertificates(left))
		}
	}

	age(month, "control-1", "control-2", "web-1")
	w.AwaitEnd("renew")
	require.Empty(t, awaitExpiry(w, 11*month).Warnings)

	age(6*month, "control-3")
	w.AwaitStatus("status has the earliest end", func(s harness.Status) bool { return time.Until(s.CertificatesExpireAt) < 7*month })
	w.Must("renew", w.Name)
	awaitExpiry(w, 11*month)

	w.RequireRunning(3, 1)
	requireSameCluster(t, w)
}

func TestARenewalNeverCostsTheQuorum(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(harness.Pools(3, 1))
	w.PowerOff(w.Servers()["control-3"])
	earlier := len(w.Machines.Commands())

	w.Fails("renew", w.Name).Says(w.Node("control-3"))

	var renewed []string
	for _, command := range w.Machines.Commands()[earlier:] {
		if strings.Contains(command.String(), "certificate rotate") {
			renewed = append(renewed, command.Server)
		}
	}
	require.Equal(t, []string{w.Node("web-1")}, renewed)
}
