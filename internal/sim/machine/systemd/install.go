package systemd

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

func (r request) enable(ctx context.Context) error {
	if err := EnableAsWanted(r.process.Files, r.name); err != nil {
		return err
	}
	r.manager.daemonReload()
	if r.opts.Has("now") {
		return r.start(ctx)
	}
	return nil
}

func (r request) disable() error {
	if _, err := findUnit(r.process.Files, r.name); shell.Status(err) == statusNoUnit {
		return fmt.Errorf("failed to disable unit: unit file %s does not exist", r.name)
	}
	return r.finishDisabling(Disable(r.process.Files, r.name))
}

// mask never replaces a unit in the administrator's folder, which is where the mask would go.
func (r request) mask() error {
	if r.masked() {
		return r.finishDisabling(nil)
	}
	if r.process.Files.Exists(r.adminFile()) {
		return fmt.Errorf("failed to mask unit: file %s already exists", r.adminFile())
	}
	return r.finishDisabling(r.process.Files.Symlink(maskTarget, r.adminFile()))
}

func (r request) finishDisabling(err error) error {
	if err != nil {
		return err
	}
	r.manager.daemonReload()
	if r.opts.Has("now") {
		r.manager.stop(r.name)
	}
	return nil
}

func (r request) unmask() error {
	if !r.masked() {
		return nil
	}
	defer r.manager.daemonReload()
	return r.process.Files.Remove(r.adminFile())
}

func (r request) adminFile() string { return path.Join(AdminDir, r.name) }

func (r request) masked() bool {
	_, err := findUnit(r.process.Files, r.name)
	return errors.Is(err, errMasked)
}

func (r request) isEnabled() error {
	const statusDisabled, statusUnknown = 1, 4
	switch _, err := findUnit(r.process.Files, r.name); {
	case errors.Is(err, errMasked):
		return r.answer("masked", statusDisabled)
	case err != nil:
		return r.answer("not-found", statusUnknown)
	case len(wants(r.process.Files, r.name)) > 0:
		return r.answer("enabled", 0)
	}
	return r.answer("disabled", statusDisabled)
}
