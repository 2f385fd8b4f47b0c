package programs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

// sysctls are the kernel's settings with their first values, by the module that brings them.
var sysctls = map[string]map[string]string{
	builtInModule: {
		"net.ipv4.ip_forward": "0", "net.ipv6.conf.all.forwarding": "0", "kernel.hostname": "localhost",
		"fs.inotify.max_user_instances": "128", "fs.inotify.max_user_watches": "8192", "vm.overcommit_memory": "0",
	},
	"br_netfilter": {"net.bridge.bridge-nf-call-iptables": "1", "net.bridge.bridge-nf-call-ip6tables": "1"},
	"overlay":      {},
}

const builtInModule = "kernel"

func sysctlFile(key string) string { return "/proc/sys/" + strings.ReplaceAll(key, ".", "/") }

// Sysctl returns a kernel setting, or nothing if the kernel lacks it.
func Sysctl(files vfs.View, key string) string {
	value, _ := files.ReadFile(sysctlFile(key))
	return strings.TrimSpace(string(value))
}

// Hostname returns the running system's name.
func Hostname(files vfs.View) string { return Sysctl(files, "kernel.hostname") }

// StartKernel fills /proc and /sys, and applies the settings in /etc. As at a real boot, it passes over bad ones.
func StartKernel(files vfs.View) error {
	if err := loadModule(files, builtInModule); err != nil {
		return err
	}
	for _, module := range settingLines(files, "/etc/modules-load.d") {
		_ = loadModule(files, module)
	}
	for _, setting := range settingLines(files, "/etc/sysctl.d") {
		_ = setSysctl(files, setting)
	}
	name, err := files.ReadFile("/etc/hostname")
	return errors.Join(err, setSysctl(files, "kernel.hostname="+string(name)))
}

func settingLines(files vfs.View, dir string) (lines []string) {
	for _, file := range files.Glob(dir, "*.conf") {
		text, _ := files.ReadFile(file)
		lines = append(lines, strings.Split(string(text), "\n")...)
	}
	return lines
}

func loadModule(files vfs.View, name string) error {
	settings, ok := sysctls[name]
	if !ok {
		return fmt.Errorf("FATAL: module %s not found, or not modelled by the simulator", name)
	}
	if files.Exists("/sys/module/" + name) {
		return nil
	}
	files.Umask = 0
	err := files.MkdirAll("/sys/module/"+name, 0o755)
	for key, value := range settings {
		err = errors.Join(err, files.Install(sysctlFile(key), []byte(value+"\n"), 0o644))
	}
	return err
}

func setSysctl(files vfs.View, setting string) error {
	key, value, ok := strings.Cut(setting, "=")
	if !ok {
		return fmt.Errorf("%q must be of the form name=value", setting)
	}
	file := sysctlFile(strings.TrimSpace(key))
	if err := files.Access(file, vfs.Write); err != nil {
		return err
	}
	return files.Install(file, []byte(strings.TrimSpace(value)+"\n"), 0o644)
}

func modprobe(_ context.Context, p *shell.Process, opts shell.Options) error {
	modules := opts.Operands
	if !opts.Has("a") {
		modules = modules[:1] // the rest are that module's parameters
	}
	return each(modules, func(name string) error { return loadModule(p.Files, name) })
}

func sysctl(_ context.Context, p *shell.Process, opts shell.Options) error {
	return each(opts.Operands, func(setting string) error {
		if err := setSysctl(p.Files, setting); err != nil || opts.Has("q") {
			return err
		}
		return p.Printf("%s\n", strings.Replace(setting, "=", " = ", 1))
	})
}

func hostname(_ context.Context, p *shell.Process, opts shell.Options) error {
	if len(opts.Operands) > 0 {
		return setSysctl(p.Files, "kernel.hostname="+opts.Operands[0])
	}
	return p.Printf("%s\n", Hostname(p.Files))
}
