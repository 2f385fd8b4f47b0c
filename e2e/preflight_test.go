package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestBadFileIsBadInput(t *testing.T) {
	w := harness.Start(t)
	file := w.File("locaton: fsn1\npools:\n  - {name: control, role: control-plane, count: 2}\n")

	for _, command := range []string{"create", "validate", "seal"} {
		w.Run(command, "-f", file).Exits(harness.BadInput).Says(`2:1: .*locaton.*"location"`, `4:\d+: .*type`, "odd")
	}
	w.Run("create", "-f", "absent.yaml").Exits(harness.BadInput).Says("absent.yaml")
	w.Run("create", "Not A Name").Exits(harness.BadInput).Says("lower-case")
	w.With("HCLOUD_TOKEN=").Run("create", "-f", w.File(single)).Exits(harness.BadInput).Says("HCLOUD_TOKEN")

	require.Empty(t, w.API.Requests())
}

func TestPreflightRefusesBeforeAnythingIsMade(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, file, fault string
		says              []string
	}{
		{name: "unknown type", file: strings.Replace(pair, "cx33", "cx99", 1), says: []string{"cx99", "in stock.*cx23"}},
		{name: "unknown location", file: "location: mars1\n" + pair, says: []string{"mars1", "fsn1"}},
		{name: "unknown image", file: "os: {image: plan9}\n" + pair, says: []string{"plan9", "os.image"}},
		{name: "unknown version", file: "kubernetes: {version: 1.99}\n" + pair, says: []string{`1\.99`}},
		{name: "no stock", file: pair, fault: "no-stock:type=cx33,location=fsn1", says: []string{"cx33 is out of stock", "another location"}},
		{name: "missing binary", file: pair, fault: "missing-download:file=k3s", says: []string{"k3s", "404"}},
		{name: "missing disk image", file: coreOS + pair, fault: "missing-download:file=*.raw.xz", says: []string{`raw\.xz`, "404"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := harness.Start(t)
			if c.fault != "" {
				w.Inject(c.fault)
			}

			w.Fails("create", "-f", w.File(c.file)).Says(c.says...)

			require.Empty(t, w.Changes())
			w.RequireGone(harness.Snapshot{})
		})
	}
}

func TestBadTokensMakeNothing(t *testing.T) {
	w := harness.Start(t)
	file := w.File(pair)

	w.With("HCLOUD_TOKEN="+strings.Repeat("x", 64)).Fails("create", "-f", file).Says("not accept the token", "Read & Write")
	w.With("HCLOUD_TOKEN="+w.Settings.ReadOnlyToken).Fails("create", "-f", file).Says("read-only", "Read & Write")

	require.Empty(t, w.Changes())
	w.RequireGone(harness.Snapshot{})
}

func TestTakenNameMakesNothing(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	changes := w.Changes()

	w.Fails("create", "-f", w.File(pair)).Says("name is taken")
	w.OtherEngine().Fails("create", "-f", w.File(pair)).Says("name is taken")

	require.Equal(t, changes, w.Changes())
	w.RequireRunning(1, 0)
}

func TestForeignServerWithANodesNameIsLeftAlone(t *testing.T) {
	t.Parallel()
	t.Run("from the start", func(t *testing.T) {
		w := harness.Start(t)
		w.AddServer(w.Name + "-web-1")
		before, changes := w.Snapshot(), w.Changes()

		w.Fails("create", "-f", w.File(pair)).Says("name is taken", w.Name+"-web-1")

		require.Equal(t, changes, w.Changes())
		w.RequireGone(before)
	})
	t.Run("after the preflight", func(t *testing.T) {
		w := harness.Start(t)
		create, gate := w.BeginUntil(harness.Request("POST /networks"), "create", "-f", w.File(pair))
		foreign := w.AddServer(w.Name + "-web-1")
		gate.Open()

		create.Wait().Exits(harness.Failed).Says("name is taken", foreign.Name)

		require.Len(t, w.All("server"), 1)
		require.Equal(t, foreign.ID, w.All("server")[0].ID)
		w.RemoveServer(foreign.ID)
		w.RequireGone(harness.Snapshot{})
	})
}
