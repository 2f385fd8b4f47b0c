package distro

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/programs"
	"github.com/slipway/slipway/internal/sim/machine/shell"
)

// preflight reports all the failed host checks, under kubeadm's names for them. Leftovers must not exist.
func preflight(p *shell.Process, registration nodeRegistration, leftovers ...string) error {
	problems := map[string]string{}
	if socket := registration.CRISocket; !p.Files.Exists(containerdSocket) ||
		!slices.Contains([]string{"", "unix://" + containerdSocket, "unix:///var" + containerdSocket}, socket) {
		problems["CRI"] = "container runtime is not running"
	}
	for program, check := range map[string]string{"kubelet": "KubeletVersion", "iptables": "FileExisting-iptables"} {
		if _, err := p.LookPath(program); err != nil {
			problems[check] = program + " not found in system path"
		}
	}
	for _, key := range []string{"net.bridge.bridge-nf-call-iptables", "net.ipv4.ip_forward"} {
		if programs.Sysctl(p.Files, key) != "1" {
			problems["FileContent--proc-sys-"+strings.ReplaceAll(key, ".", "-")] = key + " is not set to 1"
		}
	}
	for _, name := range leftovers {
		if p.Files.Exists(name) {
			problems["FileAvailable-"+strings.ReplaceAll(name, "/", "-")] = name + " already exists"
		}
	}
	var report string
	for _, check := range slices.Sorted(maps.Keys(problems)) {
		ignores := func(name string) bool { return strings.EqualFold(name, check) || name == "all" }
		if !slices.ContainsFunc(registration.IgnorePreflightErrors, ignores) {
			report += fmt.Sprintf("\n\t[ERROR %s]: %s", check, problems[check])
		}
	}
	if report != "" {
		return fmt.Errorf("[preflight] some fatal errors occurred:%s", report)
	}
	return nil
}
