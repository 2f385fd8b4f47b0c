package host

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// unified names the v2 hierarchy, which has no mount option. systemd tracks its units' processes in it.
	unified = "unified"
	// removeTimeout is how long killed processes get to leave a cgroup.
	removeTimeout = time.Minute
)

// Cgroup is one group in every cgroup hierarchy: its folders, by the hierarchy's mount option.
type Cgroup map[string]string

// OwnCgroup returns the group of this process. Groups made below it stay within its limits.
func OwnCgroup() (Cgroup, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	group := Cgroup{}
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := cmp.Or(fields[1], unified)
		group[hierarchy] = filepath.Join(mountPoint(hierarchy), fields[2])
	}
	if _, err := os.Stat(group[unified]); err != nil || group["memory"] == "" {
		return nil, errors.New("the lab needs cgroup v1 controllers, with v2 at /sys/fs/cgroup/unified: boot this machine with systemd.unified_cgroup_hierarchy=0")
	}
	return group, nil
}

func mountPoint(hierarchy string) string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(hierarchy, "name="))
}

// Child names a group below this one.
func (c Cgroup) Child(name string) Cgroup {
	child := Cgroup{}
	for hierarchy, dir := range c {
		child[hierarchy] = filepath.Join(dir, name)
	}
	return child
}

// Children returns the names of the groups below this one, in any hierarchy.
func (c Cgroup) Children() ([]string, error) {
	var names []string
	for _, dir := range c {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() && !slices.Contains(names, entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	return names, nil
}

// Create makes the group.
func (c Cgroup) Create() error {
	for _, dir := range c {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	// A new cpuset is empty, and takes no process until it is filled.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		inherited, err := os.ReadFile(filepath.Join(c["cpuset"], "..", file))
		if err != nil {
			return err
		}
		if err := c.Set(file, string(inherited)); err != nil {
			return err
		}
	}
	return nil
}

// Set writes one of the group's control files, such as cpu.shares.
func (c Cgroup) Set(file, value string) error {
	controller, _, _ := strings.Cut(file, ".")
	for hierarchy, dir := range c {
		if slices.Contains(strings.Split(hierarchy, ","), controller) {
			return os.WriteFile(filepath.Join(dir, file), []byte(value), 0)
		}
	}
	return fmt.Errorf("this machine has no %s cgroup", controller)
}

// DenyDisks bars the group from the machine's disks, even through a device file of its own making.
func (c Cgroup) DenyDisks() error {
	devices, err := os.ReadDir("/sys/dev/block")
	if err != nil {
		return err
	}
	for _, device := range devices {
		if !strings.HasPrefix(device.Name(), loopMajor+":") {
			err = errors.Join(err, c.Set("devices.deny", "b "+device.Name()+" rw"))
		}
	}
	return err
}

func (c Cgroup) add(pid int) (err error) {
	for _, dir := range c {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0))
	}
	return err
}

// Remove removes the group and all below it, as soon as their processes have ended.
func (c Cgroup) Remove() error {
	for deadline := time.Now().Add(removeTimeout); ; time.Sleep(50 * time.Millisecond) {
		var err error
		for _, dir := range c {
			err = errors.Join(err, removeTree(dir))
		}
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func removeTree(dir string) error {
	// A frozen process cannot die. Only the freezer's hierarchy has this file.
	_ = os.WriteFile(filepath.Join(dir, "freezer.state"), []byte("THAWED"), 0)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeTree(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	if err := unix.Rmdir(dir); err != nil {
		return fmt.Errorf("remove %s: %w", dir, err)
	}
	return nil
}
