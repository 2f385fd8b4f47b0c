package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestSSHRunsCommandsAndOpensShells(t *testing.T) {
	w := harness.Start(t)
	w.Create(pair)

	require.Equal(t, w.Node("web-1")+"\n", w.Must("ssh", w.Name, "web-1", "--", "hostname").Stdout)
	w.Run("ssh", w.Name, w.Node("control-1"), "--", "exit 7").Exits(7)
	w.OnTerminal("hostname; exit 3", "ssh", w.Name, "web-1").Exits(3).Says(w.Node("web-1") + "\r?\n")
	w.Fails("ssh", w.Name, "web-9").Says("no node")
}
