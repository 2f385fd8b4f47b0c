//go:build lab && labfull

package labtest

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// machineWide are files that a host's systemd, kubelet or kube-proxy would change if it could.
var machineWide = []string{
	"/proc/self/mountinfo", "/proc/sys/kernel/hostname", "/proc/sys/kernel/panic", "/proc/sys/kernel/panic_on_oops",
	"/proc/sys/kernel/pid_max", "/proc/sys/kernel/core_pattern", "/proc/sys/kernel/keys/root_maxkeys", "/proc/sys/fs/file-max",
	"/proc/sys/fs/nr_open", "/proc/sys/vm/overcommit_memory", "/proc/sys/net/ipv4/ip_forward", "/proc/net/route",
	"/proc/sys/net/netfilter/nf_conntrack_max", "/proc/sys/net/netfilter/nf_conntrack_buckets",
}

// loneNode runs every program that a larger cluster would.
const loneNode = `name: lone
kubernetes: {distribution: kubeadm}
os: {image: debian-13}
pools: [{name: control, role: control-plane, type: cx23}]
`

func TestKilledLabLeavesNothing(t *testing.T) {
	l := &lab{T: t, started: time.Now()}
	file := l.file(loneNode)
	settings, before := contents(machineWide...), traces()

	sim := simCommand(t, "sh", "-ec", `"$0" create -f "$1" >&2; echo created; sleep 600`, projectFile("bin/slipway"), file)
	said, err := sim.StdoutPipe()
	l.must(err)
	l.must(sim.Start())
	if !bufio.NewScanner(said).Scan() {
		t.Fatalf("the lab has no cluster: %v", sim.Wait())
	}
	made := traces()
	maps.DeleteFunc(made, func(trace, _ string) bool { return before[trace] != "" })
	for _, kind := range []string{"process", "namespace", "cgroup", "loop device"} {
		if !slices.Contains(slices.Collect(maps.Values(made)), kind) {
			t.Errorf("this test sees no %s of a lab that runs", kind)
		}
	}
	l.step("the lab has %d processes, namespaces, cgroups and loop devices", len(made))

	l.must(sim.Process.Kill())
	_ = sim.Wait() // It reports the kill.
	l.eventually("all are gone", func() (err error) {
		for trace, kind := range traces() {
			if before[trace] == "" {
				err = errors.Join(err, fmt.Errorf("%s %s is left", kind, trace))
			}
		}
		return err
	})
	now := contents(machineWide...)
	for _, file := range machineWide {
		if now[file] != settings[file] {
			t.Errorf("%s was\n%s\nand is\n%s", file, settings[file], now[file])
		}
	}
}

// traces maps all that could be a lab's to its kind. Another lab that starts meanwhile is taken for this one's.
func traces() map[string]string {
	found := map[string]string{}
	own, _ := os.Readlink("/proc/self/ns/pid")
	for file, command := range contents("/proc/[0-9]*/cmdline") {
		process := filepath.Dir(file)
		if space, err := os.Readlink(process + "/ns/pid"); err == nil && space != own || strings.HasPrefix(command, "slipway-lab") {
			found[process] = "process"
			for _, link := range glob(process + "/ns/*") {
				if space, err := os.Readlink(link); err == nil && !isOwnNamespace(link, space) {
					found[space] = "namespace"
				}
			}
		}
	}
	for file, backing := range contents("/sys/block/loop*/loop/backing_file") {
		found[file+" "+backing] = "loop device"
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry os.DirEntry, err error) error {
		// systemd's slices outside the lab's own group would be those of a host that had got out of it.
		if err == nil && entry.IsDir() && (strings.HasPrefix(entry.Name(), "slipway-lab") || strings.HasSuffix(entry.Name(), ".slice")) {
			found[path] = "cgroup"
		}
		return nil
	})
	return found
}

func isOwnNamespace(link, space string) bool {
	own, _ := os.Readlink("/proc/self/ns/" + filepath.Base(link))
	return own == space
}

// contents reads the files that match, and leaves out those that vanish meanwhile.
func contents(patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		for _, file := range glob(pattern) {
			if text, err := os.ReadFile(file); err == nil {
				texts[file] = string(text)
			}
		}
	}
	return texts
}

func glob(pattern string) []string {
	matches, _ := filepath.Glob(pattern) // The patterns are well formed.
	return matches
}
