package systemd

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

const (
	// AdminDir holds the units that override all others.
	AdminDir = "/etc/systemd/system"
	// BootTarget wants the units that start at boot.
	BootTarget = "multi-user.target"

	timersTarget = "timers.target"
	maskTarget   = "/dev/null"
)

var (
	errMasked = errors.New("is masked")

	// bootTargets are those that every boot reaches.
	bootTargets = []string{timersTarget, BootTarget}

	unitDirs = []string{AdminDir, "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system"}

	// knownKeys are the settings that are modelled, or that change nothing in a simulation.
	knownKeys = map[string][]string{
		"Unit": strings.Fields("Description Documentation After Before Wants Requires StartLimitIntervalSec StartLimitBurst"),
		"Service": strings.Fields(`Type ExecStart ExecStartPre ExecReload Environment EnvironmentFile Restart RestartSec
			KillMode Delegate LimitNOFILE LimitNPROC LimitCORE TasksMax OOMScoreAdjust TimeoutStartSec TimeoutStopSec
			StartLimitInterval CPUAccounting MemoryAccounting Nice IOSchedulingClass`),
		"Timer":   {afterTimerStart, afterServiceStart, "AccuracySec"},
		"Install": {"WantedBy"},
	}
)

// unitFile holds a unit's settings by key, with its drop-ins applied.
type unitFile map[string][]string

func (u unitFile) last(key string) string {
	if len(u[key]) == 0 {
		return ""
	}
	return u[key][len(u[key])-1]
}

func (u unitFile) words(key string) []string { return strings.Fields(strings.Join(u[key], " ")) }

func (u unitFile) restartDelay() (time.Duration, error) {
	return parseSpan(cmp.Or(u.last("RestartSec"), "100ms"))
}

func (u unitFile) isOneshot() bool { return u.last("Type") == "oneshot" }

func parseSpan(text string) (time.Duration, error) {
	text = strings.Replace(text, "min", "m", 1)
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	return time.ParseDuration(text)
}

func findUnit(files vfs.View, name string) (string, error) {
	for _, dir := range unitDirs {
		file := path.Join(dir, name)
		info, err := files.Lstat(file)
		if info.Target == maskTarget {
			return "", fmt.Errorf("unit %s %w", name, errMasked)
		}
		if err == nil {
			return file, nil
		}
	}
	return "", shell.Failf(statusNoUnit, "unit %s not found", name)
}

func loadUnit(files vfs.View, name string) (unitFile, error) {
	file, err := findUnit(files, name)
	if err != nil {
		return nil, err
	}
	u := unitFile{}
	for _, source := range append([]string{file}, dropIns(files, name)...) {
		if err := u.read(files, source, name); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
	validate := u.validateService
	if isTimer(name) {
		validate = u.validateTimer
	}
	if err := validate(); err != nil {
		return nil, fmt.Errorf("unit %s has a bad unit file setting: %w", name, err)
	}
	return u, nil
}

// dropIns are in the order of their names, whatever their folders. Of two with one name, the first folder's counts.
func dropIns(files vfs.View, name string) (found []string) {
	for _, dir := range unitDirs {
		found = append(found, files.Glob(path.Join(dir, name+".d"), "*.conf")...)
	}
	slices.SortStableFunc(found, func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
	return slices.CompactFunc(found, func(a, b string) bool { return path.Base(a) == path.Base(b) })
}

func (u unitFile) read(files vfs.View, file, name string) error {
	text, err := files.ReadFile(file)
	if err != nil {
		return err
	}
	options, err := unit.DeserializeOptions(bytes.NewReader(text))
	for _, o := range options {
		switch {
		case !slices.Contains(knownKeys[o.Section], o.Name), o.Section == "Timer" && !isTimer(name), o.Section == "Service" && isTimer(name):
			return fmt.Errorf("unknown key %s in section [%s], or one that the simulator does not model", o.Name, o.Section)
		case o.Value == "":
			delete(u, o.Name)
		default:
			u[o.Name] = append(u[o.Name], strings.ReplaceAll(o.Value, "\\\n", " "))
		}
	}
	return err
}

func (u unitFile) validateService() error {
	switch {
	case len(u["ExecStart"]) == 0 || len(u["ExecStart"]) > 1 && !u.isOneshot():
		return errors.New("a service needs exactly one ExecStart=")
	case u.isOneshot() && u.last("Restart") == "always":
		return errors.New("Restart=always is not allowed for Type=oneshot")
	case !slices.Contains([]string{"", "simple", "exec", "notify", "oneshot"}, u.last("Type")):
		return shell.NotModelled("Type=" + u.last("Type"))
	case !slices.Contains([]string{"", "no", "always", "on-failure"}, u.last("Restart")):
		return shell.NotModelled("Restart=" + u.last("Restart"))
	}
	_, err := u.restartDelay()
	return err
}

func wantsDir(target string) string { return path.Join(AdminDir, target+".wants") }

// Enable makes a unit start at boot.
func Enable(files vfs.View, name string) error { return addWant(files, BootTarget, name) }

func addWant(files vfs.View, target, name string) error {
	file, err := findUnit(files, name)
	if err != nil {
		return err
	}
	if err := files.MkdirAll(wantsDir(target), 0o755); err != nil {
		return err
	}
	if err := files.Symlink(file, path.Join(wantsDir(target), name)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// wants returns the links by which the units that match a pattern start at boot.
func wants(files vfs.View, pattern string) (links []string) {
	for _, target := range bootTargets {
		links = append(links, files.Glob(wantsDir(target), pattern)...)
	}
	return links
}

// Disable stops a unit from starting at boot.
func Disable(files vfs.View, name string) (err error) {
	for _, link := range wants(files, name) {
		err = errors.Join(err, files.Remove(link))
	}
	return err
}

// EnableAsWanted enables a unit if its [Install] section asks for that. Otherwise it does nothing, as systemctl does.
func EnableAsWanted(files vfs.View, name string) error {
	u, err := loadUnit(files, name)
	for _, target := range u.words("WantedBy") {
		if slices.Contains(bootTargets, target) {
			err = errors.Join(err, addWant(files, target, name))
		}
	}
	return err
}
