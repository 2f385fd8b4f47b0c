package machine_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/sim/mirror"
)

func ignitionFile(path, text string) string {
	return fmt.Sprintf(`{"path": %q, "mode": 384, "contents": {"source": "data:;base64,%s"}}`, path, base64.StdEncoding.EncodeToString([]byte(text)))
}

func ignitionConfig(files ...string) string {
	return `{"ignition": {"version": "3.5.0"}, "storage": {"files": [` + strings.Join(files, ",") + `]}}`
}

var zincatiOff = ignitionFile("/etc/zincati/config.d/90-off.toml", "[updates]\nenabled = false\n")

func (w *world) installCoreOS(userData string) *server {
	disk, err := w.mirror.Catalog().Images["fedora-coreos"].Resolve(w.t.Context(), catalog.AMD64)
	require.NoError(w.t, err)
	rescue := w.bootRescue(userData)
	rescue.run("blkdiscard /dev/sda; curl -fsSL %s | xz -dc | dd of=/dev/sda bs=4M; sync", disk.URL)
	return rescue.reboot()
}

func TestCloudInit(t *testing.T) {
	w := newWorld(t)
	node := w.create(cloudConfig + "write_files: [{path: /etc/note, content: first}]\n").powerOn().login("root")
	require.Equal(t, hostKey.public, node.shown)
	require.Equal(t, "status: done\nfirst", node.run("cloud-init status --wait; cat /etc/note"))
	node.run("echo second >/etc/note; echo 10.0.0.9 api >>/etc/hosts")
	node.reboot().login("root").run("grep second /etc/note; grep api /etc/hosts")

	w.create(cloudConfig+"ssh_pwauht: false\n").powerOn().login("root").fails("ssh_pwauht", "cloud-init status --wait")

	unmanaged := w.create("").powerOn().login("root")
	unmanaged.run("echo 10.0.0.9 api >>/etc/hosts")
	require.NotContains(t, unmanaged.reboot().login("root").run("cat /etc/hosts"), "api")
}

func TestRescueWritesEveryFormat(t *testing.T) {
	w := newWorld(t)
	for format, write := range map[mirror.Format]string{
		mirror.Raw:   "cat image >/dev/sda",
		mirror.XZ:    "xz -dc image | dd of=/dev/sda",
		mirror.Gzip:  "gzip -dc image | dd of=/dev/sda",
		mirror.Zstd:  "zstd -dc image | dd of=/dev/sda",
		mirror.Qcow2: "qemu-img convert -f qcow2 -O host_device image /dev/sda",
	} {
		rescue := w.bootRescue(cloudConfig)
		require.Equal(t, "rescue", rescue.run("hostname"))
		require.NotEqual(t, hostKey.public, rescue.shown)
		rescue.run("curl -fsSL -o image %s; %s", w.mirror.OwnDisk(catalog.AMD64, format).URL, write)

		node := rescue.reboot().login("root")
		require.Equal(t, mirror.OwnImage, node.Image())
		require.Equal(t, hostKey.public, node.shown)
		require.False(t, node.has("/root/image"))
	}
}

func TestABadDiskDoesNotBoot(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.mirror.Corrupt("own-amd64.raw"))
	for want, script := range map[string]string{
		"no bootable image": "blkdiscard /dev/sda",
		"is for arm64":      "curl -fsSL " + w.mirror.OwnDisk(catalog.ARM64, mirror.Raw).URL + " >/dev/sda",
		"damaged":           "curl -fsSL " + w.mirror.OwnDisk(catalog.AMD64, mirror.Raw).URL + " >/dev/sda",
		"incomplete":        "curl -fsSL " + w.mirror.OwnDisk(catalog.AMD64, mirror.XZ).URL + " | xz -dc | grep sim-disk >/dev/sda",
	} {
		rescue := w.bootRescue(cloudConfig)
		rescue.run(script)
		rescue.reboot().failsToBoot(want)
	}
}

func TestCoreOS(t *testing.T) {
	w := newWorld(t)
	node := w.installCoreOS(ignitionConfig(zincatiOff, ignitionFile("/etc/ssh/ssh_host_ed25519_key", hostKey.private))).login("core")
	require.Equal(t, hostKey.public, node.shown)
	_, err := node.dial("root", loginKey)
	require.Error(t, err)

	node.fails("permission denied", "touch /etc/x")
	node.fails("must be run as root", "systemctl restart sshd")
	node.fails("read-only", "sudo -n touch /usr/bin/x")
	node.fails("command not found", "cloud-init status")
	node.run("touch own; sudo -n touch /etc/x /usr/local/bin/x /opt/x; sleep 60")
}

func TestZincatiRebootsUnlessTurnedOff(t *testing.T) {
	w := newWorld(t)
	node := w.installCoreOS(ignitionConfig())
	w.eventually(func() bool {
		boots := 0
		for _, command := range w.Commands() {
			if command.String() == "/usr/libexec/zincati" {
				boots++
			}
		}
		return boots == 2
	})
	node.login("core").run("sleep 60")
}

func TestBadIgnitionDoesNotBoot(t *testing.T) {
	w := newWorld(t)
	for want, userData := range map[string]string{
		"ignition failed":    cloudConfig,
		"unsupported config": `{"ignition": {"version": "3.6.0"}}`,
		"nused key":          `{"ignition": {"version": "3.5.0"}, "storgae": {}}`,
		"overwrite is false": ignitionConfig(ignitionFile("/etc/selinux/config", "")),
		"read-only":          ignitionConfig(ignitionFile("/usr/bin/x", "")),
	} {
		w.installCoreOS(userData).failsToBoot(want)
	}
}

func TestAHundredMachines(t *testing.T) {
	w := newWorld(t)
	var servers []*server
	for range 100 {
		servers = append(servers, w.create(cloudConfig).powerOn())
	}
	for _, s := range servers {
		require.Equal(t, s.Name(), s.login("root").run("hostname"))
		require.NoError(t, w.DestroyMachine(t.Context(), s.id))
	}
	require.Empty(t, w.Machines())
}

func (s *server) intoRescue() *login {
	s.w.rescue.Store(s.id, true)
	return s.powerCycle().login("root")
}

func TestRescueSeesTheDiskOfAServerThatHasRun(t *testing.T) {
	w := newWorld(t)
	rescue := w.k3s("server", founder).start().intoRescue()
	require.Equal(t, "/dev/sda /dev/sda1 /dev/sda14 /dev/sda15", rescue.run("echo /dev/sda*"))
	rescue.fails("wrong fs type", "mount -o ro /dev/sda14 /mnt")
	rescue.fails("read-only", "mount -o ro /dev/sda1 /mnt; test -s /mnt%sserver-ca.crt; touch /mnt/x", k3sTLS)
	rescue.fails("busy", "cd /mnt/etc; umount /mnt")
	rescue.run("umount /mnt; test ! -e /mnt/etc; mount /dev/sda1 /mnt; echo %s >>/mnt/root/.ssh/authorized_keys", otherKey.public)

	rescue.reboot().login("root").awaitActive("k3s")
	_, err := rescue.dial("root", otherKey)
	require.NoError(t, err)
}

func TestRescueFindsCoreOSUnderOstree(t *testing.T) {
	node := newWorld(t).installCoreOS(ignitionConfig(zincatiOff, ignitionFile("/var/lib/note", "kept"))).login("core")
	require.Equal(t, "kept", node.intoRescue().run("mount -o ro /dev/sda4 /mnt; test ! -e /mnt/var/lib; cat /mnt/ostree/deploy/*/var/lib/note"))
}
