package nodeos

import (
	"encoding/json"
	"fmt"

	"github.com/slipway/slipway/internal/script"
)

// cloudInit is Ubuntu, Debian and other systems that cloud-init configures.
type cloudInit struct{}

type cloudConfig struct {
	HostKeys struct {
		Private string `json:"ed25519_private"`
		Public  string `json:"ed25519_public"`
	} `json:"ssh_keys"`
	AuthorizedKeys []string `json:"ssh_authorized_keys"`
	PasswordLogin  bool     `json:"ssh_pwauth"`
	DisableRoot    bool     `json:"disable_root"`
	// Hetzner's default writes all of /etc/hosts anew at each boot, which would lose the API's name.
	ManageEtcHosts string            `json:"manage_etc_hosts"`
	Files          []cloudConfigFile `json:"write_files"`
}

type cloudConfigFile struct {
	Path        string `json:"path"`
	Permissions string `json:"permissions"`
	Content     string `json:"content"`
}

func (cloudInit) User() string { return "root" }

func (cloudInit) UserData(boot FirstBoot) (string, error) {
	config := cloudConfig{
		AuthorizedKeys: []string{boot.AuthorizedKey},
		ManageEtcHosts: "localhost",
		Files:          []cloudConfigFile{{keysOnly.Path, fmt.Sprintf("%04o", uint32(keysOnly.Mode)), keysOnly.Content}},
	}
	config.HostKeys.Private, config.HostKeys.Public = boot.HostKey.Private(), boot.HostKey.Public()
	// JSON is YAML in which no text can be mistaken for anything else.
	text, err := json.Marshal(config)
	return "#cloud-config\n" + string(text) + "\n", err
}

// AwaitFirstBoot accepts status 2, by which cloud-init reports errors that it recovered from.
func (cloudInit) AwaitFirstBoot() script.Script {
	return `cloud-init status --wait >&2 || [ "$?" -eq 2 ]` + "\n"
}

// RestartSSH tries Debian's name for the unit, then everyone else's.
func (cloudInit) RestartSSH() script.Script {
	return "systemctl restart ssh || systemctl restart sshd\n"
}

// InstallPackage waits for the lock, which unattended upgrades may hold at first boot.
func (cloudInit) InstallPackage(name string) script.Script {
	return script.Join(
		script.Command("apt-get", "-o", "DPkg::Lock::Timeout=300", "update"),
		script.Shell("DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y %s", name))
}

func (os cloudInit) AutoUpdate(on bool) script.Script {
	const settings = "APT::Periodic::Update-Package-Lists \"%[1]d\";\nAPT::Periodic::Unattended-Upgrade \"%[1]d\";\nUnattended-Upgrade::Automatic-Reboot \"false\";\n"
	days, updater := 0, script.Script("")
	if on {
		days, updater = 1, script.Join("if ! command -v unattended-upgrade; then\n", os.InstallPackage("unattended-upgrades"), "fi\n")
	}
	return script.Join(
		"if command -v apt-get; then\n",
		updater,
		// The last file wins.
		script.Write(script.File{Path: "/etc/apt/apt.conf.d/99slipway", Mode: 0o644, Content: fmt.Sprintf(settings, days)}),
		"fi\n")
}
