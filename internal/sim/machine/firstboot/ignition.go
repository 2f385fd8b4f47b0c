package firstboot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	ignition "github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/sshd"
	"github.com/slipway/slipway/internal/sim/machine/systemd"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

const coreUser = "core"

// Ignition sets a Fedora CoreOS system up. After an error the system must not boot.
// A warning about the config, such as an unused key, is an error here.
func Ignition(files vfs.View, metadata Metadata) error {
	config, err := parseIgnition(metadata.UserData)
	if err == nil {
		err = applyIgnition(files, config, metadata)
	}
	if err != nil {
		return fmt.Errorf("ignition failed: %w", err)
	}
	return nil
}

func parseIgnition(userData string) (types.Config, error) {
	if userData == "" {
		return types.Config{}, nil
	}
	config, report, err := ignition.ParseCompatibleVersion([]byte(userData))
	if len(report.Entries) > 0 {
		return config, errors.Join(err, errors.New(report.String()))
	}
	s := config.Storage
	if len(s.Disks)+len(s.Filesystems)+len(s.Luks)+len(s.Raid)+len(s.Links)+len(s.Directories)+len(config.Passwd.Groups)+
		len(config.KernelArguments.ShouldExist)+len(config.KernelArguments.ShouldNotExist)+len(config.Ignition.Config.Merge) > 0 ||
		config.Ignition.Config.Replace.Source != nil {
		return config, shell.NotModelled("anything but users, files and units")
	}
	return config, err
}

func applyIgnition(files vfs.View, config types.Config, metadata Metadata) (err error) {
	keys := slices.Clone(metadata.SSHKeys)
	for _, user := range config.Passwd.Users {
		if user.Name != coreUser {
			return shell.NotModelled("users other than " + coreUser)
		}
		for _, key := range user.SSHAuthorizedKeys {
			keys = append(keys, string(key))
		}
	}
	for _, file := range config.Storage.Files {
		err = errors.Join(err, writeIgnitionFile(files, file))
	}
	for _, unit := range config.Systemd.Units {
		err = errors.Join(err, writeUnit(files, unit))
	}
	if !files.Exists("/etc/hostname") {
		err = errors.Join(err, files.Install("/etc/hostname", []byte(metadata.Hostname+"\n"), 0o644))
	}
	return errors.Join(err, sshd.Authorize(files, coreUser, keys))
}

func writeIgnitionFile(files vfs.View, file types.File) error {
	switch {
	case file.Contents.Source == nil || len(file.Append) > 0 || value(file.Contents.Compression) != "":
		return shell.NotModelled("a file that is empty, appended to or compressed: " + file.Path)
	case files.Exists(file.Path) && !value(file.Overwrite):
		return fmt.Errorf("error creating file %q: a file exists there already and overwrite is false", file.Path)
	}
	source, err := dataurl.DecodeString(*file.Contents.Source)
	if err != nil {
		return fmt.Errorf("the source of %s must be a data: URL: %w", file.Path, err)
	}
	return files.Install(file.Path, source.Data, fs.FileMode(*cmp.Or(file.Mode, new(0o644))))
}

func writeUnit(files vfs.View, unit types.Unit) (err error) {
	file := path.Join(systemd.AdminDir, unit.Name)
	if unit.Contents != nil {
		err = files.Install(file, []byte(*unit.Contents), 0o644)
	}
	for _, dropin := range unit.Dropins {
		err = errors.Join(err, files.Install(path.Join(file+".d", dropin.Name), []byte(value(dropin.Contents)), 0o644))
	}
	switch {
	case value(unit.Mask):
		return errors.Join(err, files.RemoveAll(file), files.Symlink("/dev/null", file))
	case unit.Enabled == nil:
		return err
	case *unit.Enabled:
		return errors.Join(err, systemd.EnableAsWanted(files, unit.Name))
	}
	return errors.Join(err, systemd.Disable(files, unit.Name))
}

// value reads an optional setting.
func value[T any](setting *T) T { return *cmp.Or(setting, new(T)) }
