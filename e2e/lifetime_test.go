package e2e_test

import (
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestExpiredClusterDeletesItselfAndGCTakesItsVolumes(t *testing.T) {
	w := harness.Start(t)
	before := w.AddNeighbours()
	w.Create(single)
	volume := runDatabase(w)

	w.Fails("apply", "-f", w.File("expires: 2s\n"+single)).Says("deletes itself after 2s")
	w.Must("apply", "-f", w.File("expires: 2s\n"+single), "--yes", "--detach")

	w.Eventually("the cluster is gone", func() bool { return len(w.Inventory()) == len(before)+1 })
	w.Must("watch", w.Name).Says("deleted", volume.Name)
	w.Must("gc").Says("no cluster has expired")
	w.Must("gc", "--yes", "--delete-volumes")
	w.RequireGone(before)
}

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
