package machine

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/distro"
	"github.com/slipway/slipway/internal/sim/machine/firstboot"
	"github.com/slipway/slipway/internal/sim/machine/sshd"
	"github.com/slipway/slipway/internal/sim/machine/systemd"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/mirror"
)

const (
	rescueName = "rescue"
	vendorUnit = "/usr/lib/systemd/system/"

	// Every image has these programs in /usr/bin, or in /usr/sbin.
	commonPrograms = "bash sh blkdiscard cat chmod cp curl date dd flock grep gzip head hostname install ip journalctl ln mkdir mkfifo " +
		"mount mv od rm sed sha256sum sleep sort stat stty sudo sync systemctl tail tar tee touch tr umount xz zstd"
	commonAdminPrograms = "iptables modprobe sshd sysctl"

	sshUnit = "[Service]\nType=notify\nExecStart=/usr/sbin/sshd -D\nExecReload=/usr/libexec/sshd-reload\n"
)

// installation is an operating system with its files: on a disk or, for the rescue system, in RAM.
type installation struct {
	image mirror.Disk
	files vfs.View
	// cloudInit is nil on a system that has none.
	cloudInit *firstboot.CloudInit
	node      distro.State
}

// firstBoot turns a raw image into a system, and hands it the server's user data.
func (m *Machine) firstBoot(raw []byte) (*installation, error) {
	image, err := mirror.ParseDisk(raw)
	if err != nil {
		return nil, err
	}
	if image.Arch != m.arch {
		return nil, fmt.Errorf("the disk's image is for %s, but the machine is %s", image.Arch, m.arch)
	}
	metadata := firstboot.Metadata{Hostname: m.Name(), SSHKeys: m.server.SSHKeys, UserData: m.server.UserData}
	system := &installation{image: image, files: vfs.New()}
	if image.Family == mirror.Ignition {
		err = errors.Join(system.layOutCoreOS(), firstboot.Ignition(system.files, metadata))
	} else {
		err = system.layOutCloudImage()
		system.cloudInit = firstboot.RunCloudInit(system.files, metadata)
	}
	if err = errors.Join(err, sshd.EnsureHostKey(system.files)); err != nil {
		return nil, err
	}
	return system, nil
}

func (m *Machine) rescueSystem(keys []string) (*installation, error) {
	system := &installation{image: mirror.Disk{Name: rescueName, Arch: m.arch}, files: vfs.New()}
	return system, errors.Join(
		system.layOut("ssh"),
		system.addDirs("/mnt"),
		system.addPrograms("/usr/bin", "apt-get qemu-img"),
		system.addFile("/etc/hostname", rescueName+"\n"),
		sshd.Authorize(system.files, vfs.Root, keys),
		sshd.EnsureHostKey(system.files),
	)
}

func (s *installation) layOutCloudImage() error {
	switch name := s.image.Name; {
	case strings.HasPrefix(name, "debian") || strings.HasPrefix(name, "ubuntu"):
		return s.layOutDebian("unattended-upgrade")
	case name == mirror.OwnImage:
		return s.layOutDebian("")
	}
	return errors.Join(s.layOut("sshd"), s.addPrograms("/usr/bin", "cloud-init"))
}

func (s *installation) layOutDebian(extraPrograms string) error {
	return errors.Join(s.layOut("ssh"), s.addDirs("/etc/apt/apt.conf.d"), s.addPrograms("/usr/bin", "cloud-init apt-get "+extraPrograms))
}

func (s *installation) layOutCoreOS() error {
	return errors.Join(
		s.addDirs("/usr /var/usrlocal /var/opt /var/home"),
		s.files.Symlink("../var/usrlocal", "/usr/local"),
		s.files.Symlink("var/opt", "/opt"),
		s.files.Symlink("var/home", "/home"),
		s.layOut("sshd"),
		s.addPrograms("/usr/libexec", "zincati"),
		s.addService("zincati", "[Service]\nExecStart=/usr/libexec/zincati\n"),
		s.addFile("/etc/selinux/config", "SELINUX=enforcing\nSELINUXTYPE=targeted\n"),
		s.addFile("/etc/sudoers.d/core", "core ALL=(ALL) NOPASSWD: ALL\n"),
		s.files.Freeze("/usr"),
	)
}

// layOut makes what all systems have.
func (s *installation) layOut(sshService string) error {
	return errors.Join(
		s.addDirs("/dev /etc/modules-load.d /etc/ssh/sshd_config.d /etc/sysctl.d /home /opt /run /tmp /var/lib /var/log /var/tmp"),
		s.addDirs("/usr/local/bin /usr/local/sbin"),
		s.files.Mkdir("/root", 0o700),
		s.files.Chmod("/tmp", 0o777),
		s.files.Chmod("/var/tmp", 0o777),
		s.files.Symlink("usr/bin", "/bin"),
		s.files.Symlink("usr/sbin", "/sbin"),
		s.files.Symlink("../run", "/var/run"),
		s.addPrograms("/usr/bin", commonPrograms),
		s.addPrograms("/usr/sbin", commonAdminPrograms),
		s.addPrograms("/usr/libexec", "sshd-reload"),
		s.addService(sshService, sshUnit),
		s.addFile("/etc/hosts", "127.0.0.1 localhost\n"),
	)
}

func (s *installation) addDirs(dirs string) (err error) {
	for dir := range strings.FieldsSeq(dirs) {
		err = errors.Join(err, s.files.MkdirAll(dir, 0o755))
	}
	return err
}

func (s *installation) addFile(name, text string) error {
	return s.files.Install(name, []byte(text), 0o644)
}

func (s *installation) addPrograms(dir, names string) (err error) {
	for name := range strings.FieldsSeq(names) {
		binary := mirror.Binary{Program: name, Version: s.image.Name, Arch: s.image.Arch}
		err = errors.Join(err, s.files.Install(path.Join(dir, name), binary.Bytes(), 0o755))
	}
	return err
}

func (s *installation) addService(name, text string) error {
	return errors.Join(s.addFile(vendorUnit+name+".service", text), systemd.Enable(s.files, name+".service"))
}
