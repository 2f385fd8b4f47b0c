package parts

import "path/filepath"

// masked units would reach for the machine's kernel, a terminal or the internet, or wait for updates that never come.
var masked = []string{
	"systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount", "proc-sys-fs-binfmt_misc.mount",
	"sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "sys-fs-fuse-connections.mount",
	"dev-hugepages.mount", "systemd-pstore.service", "systemd-firstboot.service", "console-getty.service", "getty@.service",
	"apt-daily.timer", "apt-daily-upgrade.timer", "unattended-upgrades.service", "fstrim.timer",
}

// buildDisks makes the stock disk and the one for the rescue install. Each is a bare ext4 file system.
func buildDisks(w workshop, debian string) error {
	if err := w.unpack("system", "system"); err != nil {
		return err
	}
	commands := [][]string{
		{"cp", "--archive", filepath.Join(debian, "root"), "root"},
		{"cp", "--recursive", "system/.", "root/etc"},
		{"truncate", "--size=0", "root/etc/machine-id", "root/etc/resolv.conf", "root/etc/hostname"},
		{"rm", "--force", "root/var/lib/dbus/machine-id"},
	}
	for _, unit := range masked {
		commands = append(commands, []string{"ln", "--symbolic", "--force", "/dev/null", "root/etc/systemd/system/" + unit})
	}
	return w.run(append(commands,
		makeDisk(StockImage+".raw"),
		[]string{"sed", "--in-place", `/^PRETTY_NAME=/s/"$/ from ` + DiskImage + `"/`, "root/usr/lib/os-release"},
		makeDisk(DiskImage+".raw"),
		[]string{"zstd", "--quiet", "-1", "--rm", DiskImage + ".raw"},
		[]string{"rm", "-r", "root", "system"},
	)...)
}

func makeDisk(name string) []string {
	return []string{"mke2fs", "-q", "-t", "ext4", "-b", "4096", "-O", "^has_journal", "-d", "root", name, "448M"}
}
