package e2e_test

import (
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestProtectHoldsAgainstEveryWayOfDeleting(t *testing.T) {
	w := harness.Start(t)
	temporal := w.Temporal()
	w.Create("protect: true\n" + pair)
	id := w.Status().ID

	w.Fails("delete", w.Name, "--yes").Says("protected")
	w.OtherEngine().Fails("delete", "--id", id, "--yes").Says("protected")
	w.Signal(temporal, "delete", `{"id": "`+id+`"}`)
	require.Equal(t, 1, w.AwaitVerdicts(1).Requests.Refused)
	_, err := w.Cloud.Network.Delete(t.Context(), &hcloud.Network{ID: w.Owned("network")[0].ID})
	require.True(t, hcloud.IsError(err, hcloud.ErrorCodeProtected), "%v", err)

	w.Must("replace", w.Name, "web-1", "--yes")
	for name, id := range w.Servers() {
		_, _, err := w.Cloud.Server.DeleteWithResult(t.Context(), &hcloud.Server{ID: id})
		require.True(t, hcloud.IsError(err, hcloud.ErrorCodeProtected), "%s: %v", name, err)
	}
	w.RequireRunning(1, 1)

	w.Change(pair)
	w.Delete()
	w.RequireGone(harness.Snapshot{})
}
