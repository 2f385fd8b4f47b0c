// Package nodeos knows the operating systems: how each boots first, and how it is set up for Kubernetes.
package nodeos

import (
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
)

// OS is what differs between families of operating systems.
type OS interface {
	// User is who slipway logs in as. Anyone but root has sudo.
	User() string
	// UserData is the server's first-boot configuration.
	UserData(FirstBoot) (string, error)
	// AwaitFirstBoot ends when that configuration has been applied.
	AwaitFirstBoot() script.Script
	// RestartSSH makes sshd read its host key again. Open connections stay.
	RestartSSH() script.Script
	// InstallPackage installs one of the system's packages.
	InstallPackage(name string) script.Script
	// AutoUpdate turns the system's updater on or off. It never reboots, but writes RebootSentinel when that is due.
	AutoUpdate(on bool) script.Script
}

// FirstBoot is all that goes into user_data. Any process on the node can read it.
type FirstBoot struct {
	Hostname      string
	AuthorizedKey string
	HostKey       secret.SSHKey
}

// For returns the operating system of a family.
func For(family spec.Family) (OS, error) {
	switch family {
	case spec.CloudInit:
		return cloudInit{}, nil
	case spec.Ignition:
		return coreOS{}, nil
	}
	return nil, fault.Permanentf("Set the image's family to cloud-init or ignition.", "unknown image family %q", family)
}

// Users are the logins of all families, for a node whose own is not known.
func Users() []string { return []string{cloudInit{}.User(), coreOS{}.User()} }

// keysOnly sorts first among sshd's drop-ins, where the first value wins.
var keysOnly = script.File{
	Path: "/etc/ssh/sshd_config.d/00-slipway.conf", Mode: 0o600,
	Content: "PasswordAuthentication no\nKbdInteractiveAuthentication no\n",
}

func hostKeyFiles(key secret.SSHKey) []script.File {
	const path = "/etc/ssh/ssh_host_ed25519_key"
	return []script.File{
		{Path: path, Mode: 0o600, Content: key.Private()},
		{Path: path + ".pub", Mode: 0o644, Content: key.Public() + "\n"},
	}
}

// ReplaceHostKey makes the node show a new host key.
func ReplaceHostKey(os OS, key secret.SSHKey) script.Script {
	return script.Join(script.Write(hostKeyFiles(key)...), os.RestartSSH())
}

// FindInterface prints the name of the interface with an address, or nothing while there is none.
// Names vary between server types, and only the address is sure.
func FindInterface(address string) script.Script {
	return script.Join(
		script.Shell(`found=$(ip -o -4 addr show to %s)`, address),
		`read -r _ name _ <<<"$found"`+"\n",
		`printf '%s\n' "${name%%@*}"`+"\n")
}

// Prepare gives a distribution what it needs, now and after every boot.
func Prepare(os OS, setup script.Setup) script.Script {
	var steps []script.Script
	for _, program := range setup.Programs {
		steps = append(steps, script.Shell("if ! command -v %s; then", program), os.InstallPackage(program), "fi\n")
	}
	for _, module := range setup.KernelModules {
		steps = append(steps, script.Command("modprobe", module))
	}
	for _, setting := range setup.Sysctls {
		steps = append(steps, script.Command("sysctl", "-w", setting))
	}
	return script.Join(
		script.Join(steps...),
		script.Write(listFile("/etc/modules-load.d/slipway.conf", setup.KernelModules), listFile("/etc/sysctl.d/90-slipway.conf", setup.Sysctls)),
		script.Fetch(setup.Downloads...),
		script.Write(setup.Files...),
		script.Command("systemctl", "daemon-reload"),
		setup.Then)
}

func listFile(path string, lines []string) script.File {
	return script.File{Path: path, Mode: 0o644, Content: strings.Join(lines, "\n") + "\n"}
}

// SetHostAddress makes a name resolve to an address on the node.
func SetHostAddress(name, address string) script.Script {
	return script.Join(
		script.Command("sed", "-i", fmt.Sprintf("/ %s$/d", name), "/etc/hosts"),
		script.Shell(`printf '%%s %%s\n' %s %s >>/etc/hosts`, address, name))
}

// Log prints the end of a unit's log.
func Log(unit string) script.Script {
	return script.Command("journalctl", "-u", unit, "-n", "15", "--no-pager")
}

// RebootSentinel exists while an update waits for a reboot.
const RebootSentinel = "/run/reboot-required"

const rebootOrder = "/run/slipway-reboot"

// OrderReboot notes that the node must reboot. A boot clears the note, so CarryOutReboot can be repeated.
func OrderReboot() script.Script { return script.Command("touch", rebootOrder) }

// CarryOutReboot fails until the node has booted since OrderReboot.
func CarryOutReboot() script.Script {
	return script.Shell("if [ -e %s ]; then systemctl --no-block reboot; echo 'it has not rebooted' >&2; exit 1; fi", rebootOrder)
}
