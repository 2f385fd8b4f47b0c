package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// The engine's files in its home.
const (
	lockFile     = "engine.lock"       // held from the engine's first step to its last
	launchFile   = "engine-start.lock" // held by the command that is starting an engine
	infoFile     = "engine.json"       // Info; locked while the engine serves
	portsFile    = "engine-ports.json"
	identityFile = "engine-key.pem"
	uiKeyFile    = "engine-ui.key"
	databaseFile = "engine.db"
	logFile      = "engine.log"
)

const (
	ownerOnlyFile = 0o600
	ownerOnlyDir  = 0o700
)

// path is absolute, since it is handed to programs that run in other folders.
func (e Engine) path(name string) string {
	path := filepath.Join(e.Home, name)
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func (e Engine) prepareHome() error {
	if err := os.MkdirAll(e.Home, ownerOnlyDir); err != nil {
		return fmt.Errorf("making slipway's home: %w", err)
	}
	home, err := os.Stat(e.Home)
	if err != nil {
		return err
	}
	if home.Mode()&fs.ModeSticky != 0 {
		return fmt.Errorf("%s is shared between users; set SLIPWAY_HOME to a folder of your own", e.Home)
	}
	if err := os.Chmod(e.Home, ownerOnlyDir); err != nil {
		return fmt.Errorf("closing slipway's home to other users: %w", err)
	}
	return nil
}

// writeFile replaces a file in one step, so that neither a reader nor a crash sees half of it.
// Only the holder of the engine's lock may call it.
func (e Engine) writeFile(name string, content []byte) error {
	draft, err := os.OpenFile(e.path(name+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, ownerOnlyFile)
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), e.path(name))
}

// held reports whether a live process has locked the file. Unlike a recorded process ID, a lock
// cannot outlast a crash or a reboot.
func (e Engine) held(name string) (bool, error) {
	probe := flock.New(e.path(name), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = probe.Close() }()
	free, err := probe.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && !free, err
}
