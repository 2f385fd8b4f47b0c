package nodeos

import (
	"encoding/base64"
	"encoding/json"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/slipway/slipway/internal/script"
)

// coreOS is Fedora CoreOS, which Ignition configures.
type coreOS struct{}

var coreOSFiles = []script.File{
	keysOnly,
	// Zincati reboots as soon as it has an update, with no drain and on all nodes at once.
	{Path: "/etc/zincati/config.d/90-disable-auto-updates.toml", Mode: 0o644, Content: "[updates]\nenabled = false\n"},
	// The image has no SELinux policy for Kubernetes.
	{Path: "/etc/selinux/config", Mode: 0o644, Content: "SELINUX=permissive\nSELINUXTYPE=targeted\n"},
}

func (coreOS) User() string { return "core" }

func (os coreOS) UserData(boot FirstBoot) (string, error) {
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	config.Passwd.Users = []types.PasswdUser{{
		Name:              os.User(),
		SSHAuthorizedKeys: []types.SSHAuthorizedKey{types.SSHAuthorizedKey(boot.AuthorizedKey)},
	}}
	// Docker would start through its socket and put its own rules in iptables.
	config.Systemd.Units = []types.Unit{{Name: "docker.service", Mask: new(true)}}

	files := append(hostKeyFiles(boot.HostKey), script.File{Path: "/etc/hostname", Mode: 0o644, Content: boot.Hostname + "\n"})
	for _, f := range append(files, coreOSFiles...) {
		config.Storage.Files = append(config.Storage.Files, types.File{
			Path: f.Path, Overwrite: new(true),
			Mode:     new(int(f.Mode)),
			Contents: types.Resource{Source: new("data:;base64," + base64.StdEncoding.EncodeToString([]byte(f.Content)))},
		})
	}
	text, err := json.Marshal(config)
	return string(text), err
}

// AwaitFirstBoot has nothing to wait for: Ignition ends before the system starts.
func (coreOS) AwaitFirstBoot() script.Script { return "" }

func (coreOS) RestartSSH() script.Script { return script.Command("systemctl", "restart", "sshd") }

func (coreOS) InstallPackage(name string) script.Script {
	return script.Command("rpm-ostree", "install", "--idempotent", "--apply-live", "--assumeyes", name)
}

// AutoUpdate leaves Zincati off: it cannot leave the reboot to kured.
func (coreOS) AutoUpdate(bool) script.Script { return "" }
