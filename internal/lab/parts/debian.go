package parts

import "slices"

// installed is what every host starts with. The rescue system needs the last two.
var installed = []string{
	"systemd", "systemd-sysv", "dbus", "openssh-server", "cloud-init", "sudo", "ca-certificates",
	"curl", "iproute2", "iptables", "kmod", "procps", "unattended-upgrades", "xz-utils", "zstd",
}

// unpacked is kept off the hosts, which must get it from the mirror or the registry.
var unpacked = []string{"containerd", "runc", "containernetworking-plugins", "etcd-server", "etcd-client"}

// buildDebian makes root, a Debian system, and programs, the files of the unpacked packages.
func buildDebian(w workshop) error {
	inRoot := []string{"chroot", "root", "env", "DEBIAN_FRONTEND=noninteractive", "TMPDIR=/tmp", "LC_ALL=C"}
	return w.run(
		// debootstrap cannot resolve cloud-init's virtual dependencies, so apt installs the packages.
		[]string{"debootstrap", "--variant=minbase", "trixie", "root"},
		[]string{"cp", "/etc/hosts", "/etc/resolv.conf", "root/etc"},
		slices.Concat(inRoot, []string{"apt-get", "install", "--yes", "--no-install-recommends"}, installed),
		slices.Concat(inRoot, []string{"apt-get", "download"}, unpacked),
		[]string{"sh", "-ec", `for package in root/*.deb; do dpkg-deb --extract "$package" programs; done`},
		[]string{"sh", "-ec", `cd root; rm -r *.deb etc/ssh/ssh_host_* var/cache/apt/* var/lib/apt/lists/* usr/share/doc usr/share/locale usr/share/man`},
	)
}
