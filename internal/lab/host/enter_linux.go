package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// kubeletSettings are machine-wide, and the kubelet insists on them. Each host gets a private copy.
var kubeletSettings = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// characterDevices are all that a host has. Its kernel log is the null device, as the real one is the machine's.
var characterDevices = map[string]uint64{
	"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7), "kmsg": unix.Mkdev(1, 3),
	"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
}

// machineWide are the capabilities that no namespace confines.
var machineWide = []uintptr{unix.CAP_SYS_MODULE, unix.CAP_SYS_TIME, unix.CAP_SYS_RAWIO, unix.CAP_SYSLOG, unix.CAP_AUDIT_CONTROL}

// Enter turns the process that [Run] started into the host's systemd. It returns only if that fails.
func Enter() error {
	var boot Boot
	if err := json.NewDecoder(os.Stdin).Decode(&boot); err != nil {
		return err
	}
	// The cgroup namespace and the capabilities are this thread's, which is the one that survives exec.
	runtime.LockOSThread()
	unix.Umask(0)
	for _, step := range []func() error{boot.mountRoot, boot.writeFiles, boot.mountProc, boot.mountSys, boot.mountDev, pivot, dropCapabilities} {
		if err := step(); err != nil {
			return err
		}
	}
	unix.Umask(0o022)
	const systemd = "/lib/systemd/systemd"
	return unix.Exec(systemd, []string{systemd, "systemd.unified_cgroup_hierarchy=0", "SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1"}, []string{"container=slipway-lab"})
}

// mountRoot makes the host's root the working folder, from which the later steps' paths start.
func (b Boot) mountRoot() error {
	root := filepath.Join(b.Dir, "root")
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// The disk does not outlive the lab, so nothing needs to reach the machine's.
	if err := mount(b.Root, root, "ext4", unix.MS_NOATIME, "nobarrier,noinit_itable"); err != nil {
		return err
	}
	return os.Chdir(root)
}

func (b Boot) writeFiles() error {
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer root.Close()
	for path, content := range b.Files {
		err = errors.Join(err, root.MkdirAll("."+filepath.Dir(path), 0o755), root.WriteFile("."+path, []byte(content), 0o644))
	}
	return err
}

// mountProc leaves only the settings of the host's own network namespace writable.
func (b Boot) mountProc() error {
	if err := mount("proc", "proc", "proc", 0, ""); err != nil {
		return err
	}
	err := errors.Join(
		bind("proc/sys", "proc/sys"), bind("proc/sys/net", "proc/sys/net"),
		mount("", "proc/sys", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""),
		bind("/dev/null", "proc/partitions"),
		// A new namespace inherits this one from the machine, but a server starts without it.
		os.WriteFile("proc/sys/net/ipv4/ip_forward", []byte("0"), 0))
	for key, value := range kubeletSettings {
		private := filepath.Join(b.Dir, filepath.Base(key))
		err = errors.Join(err, os.WriteFile(private, []byte(value+"\n"), 0o644), bind(private, "proc/sys/"+key))
	}
	return err
}

func (b Boot) mountSys() error {
	if err := errors.Join(unix.Unshare(unix.CLONE_NEWCGROUP), mount("sysfs", "sys", "sysfs", unix.MS_RDONLY, "")); err != nil {
		return err
	}
	err := mount("tmpfs", "."+cgroupRoot, "tmpfs", 0, "mode=755")
	for hierarchy := range b.Cgroup {
		dir, kind, options := "."+mountPoint(hierarchy), "cgroup", hierarchy
		if hierarchy == unified {
			kind, options = "cgroup2", ""
		}
		err = errors.Join(err, os.Mkdir(dir, 0o755), mount(kind, dir, kind, 0, options))
	}
	for _, disks := range []string{"sys/block", "sys/class/block", "sys/dev/block"} {
		err = errors.Join(err, mount("tmpfs", disks, "tmpfs", unix.MS_RDONLY, ""))
	}
	return err
}

func (b Boot) mountDev() error {
	var disk unix.Stat_t
	if err := errors.Join(unix.Stat(b.Disk, &disk), mount("tmpfs", "dev", "tmpfs", 0, "mode=755")); err != nil {
		return err
	}
	err := errors.Join(
		unix.Mknod("dev/sda", unix.S_IFBLK|0o660, int(disk.Rdev)),
		os.WriteFile("dev/console", nil, 0o600), bind(b.console(), "dev/console"),
		os.Mkdir("dev/pts", 0o755), mount("devpts", "dev/pts", "devpts", 0, "newinstance,ptmxmode=666"),
		os.Symlink("pts/ptmx", "dev/ptmx"))
	for name, number := range characterDevices {
		err = errors.Join(err, unix.Mknod("dev/"+name, unix.S_IFCHR|0o666, int(number)))
	}
	return err
}

// pivot leaves the machine's files behind, and shares mounts as the kubelet expects.
func pivot() error {
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	if err := errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/")); err != nil {
		return err
	}
	return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}

func dropCapabilities() (err error) {
	for _, capability := range machineWide {
		err = errors.Join(err, unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0))
	}
	return err
}

func bind(source, target string) error { return mount(source, target, "", unix.MS_BIND, "") }

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}
