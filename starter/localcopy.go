package starter

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/slipway/slipway/internal/state"
)

// A local copy is the part of a record that ssh and kubectl's credential need, kept so that they work with no worker.
// Its secrets are sealed, as in the record.

func (a *app) localCopyPath(id string) string {
	return filepath.Join(a.home, "clusters", filepath.Base(id)+".json")
}

func (a *app) keepLocalCopy(r *state.Record) error {
	local := state.Record{Version: state.FormatVersion, Cluster: r.Cluster.Account(), Nodes: r.Nodes, CreatedAt: r.CreatedAt}
	local.Cluster.Settings.Token = ""
	local.Cluster.Keys = state.Keys{SSHSeed: r.Cluster.Keys.SSHSeed, ClientCA: r.Cluster.Keys.ClientCA}
	text, err := json.Marshal(local)
	if err != nil {
		return err
	}
	path := a.localCopyPath(r.Cluster.ID)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, text, 0o600)
}

func readLocalCopy(path string) (local state.Record, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &local)
	}
	return local, err
}

// localCopyOf returns the newest copy of a cluster of that name.
func (a *app) localCopyOf(name string) (newest state.Record, found bool) {
	files, _ := os.ReadDir(filepath.Dir(a.localCopyPath(name)))
	for _, file := range files {
		local, err := readLocalCopy(filepath.Join(a.home, "clusters", file.Name()))
		if err == nil && local.Cluster.Spec.Name == name && local.CreatedAt.After(newest.CreatedAt) {
			newest, found = local, true
		}
	}
	return newest, found
}
