package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/slipway/slipway/internal/lab/host"
	"github.com/slipway/slipway/internal/lab/parts"
	"github.com/slipway/slipway/internal/sim/hetzner"
)

// tools maps the programs that the lab runs, and that a small system may lack, to where they come from.
var tools = map[string]string{
	"debootstrap":      "Debian's package debootstrap",
	"go":               "Go",
	"ip":               "Debian's package iproute2",
	"iptables-restore": "Debian's package iptables",
	"micromamba":       "conda-forge's package micromamba",
	"resize2fs":        "Debian's package e2fsprogs",
	"setpriv":          "Debian's package util-linux",
	"zstd":             "Debian's package zstd",
}

// cpuShares weighs all hosts together as four of the machine's processes. By default they would count as one.
const cpuShares = "4096"

// setup is what the lab's processes are told.
type setup struct {
	Options Options
	Command []string
	Parts   parts.Parts
	Cgroup  host.Cgroup
}

func launch(ctx context.Context, options Options, command []string) (status int, err error) {
	if _, err := options.faults(); err != nil {
		return 0, err
	}
	if err := checkMachine(); err != nil {
		return 0, err
	}
	s := setup{Options: options, Command: command}
	if s.Cgroup, err = claimCgroup(); err != nil {
		return 0, err
	}
	if s.Parts, err = parts.Build(ctx, os.Stderr); err != nil {
		return 0, err
	}

	// The lifeline closes when this process ends, however it ends. Init then takes the lab down, and the janitor sweeps up.
	lifeline, held, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer lifeline.Close()
	janitor := s.process(context.Background(), janitorRole)
	janitor.Stdin, janitor.Stdout, janitor.ExtraFiles = nil, nil, []*os.File{lifeline}
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := janitor.Start(); err != nil {
		return 0, errors.Join(err, held.Close())
	}
	defer func() { err = errors.Join(err, held.Close(), janitor.Wait()) }()

	if err := s.Cgroup.Create(); err != nil {
		return 0, err
	}
	if err := errors.Join(s.Cgroup.DenyDisks(), s.Cgroup.Set("cpu.shares", cpuShares)); err != nil {
		return 0, err
	}
	first := s.process(ctx, initRole)
	first.ExtraFiles = []*os.File{lifeline}
	first.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	stop, err := startWithSignals(first)
	if err != nil {
		return 0, fmt.Errorf("make the lab's namespaces: %w", err)
	}
	defer stop()
	if err := first.Wait(); first.ProcessState == nil || !first.ProcessState.Exited() {
		return 0, fmt.Errorf("the lab ended: %w", err)
	}
	return first.ProcessState.ExitCode(), nil
}

func checkMachine() (err error) {
	if os.Geteuid() != 0 || runtime.GOARCH != "amd64" {
		return errors.New("the lab needs root on an amd64 machine: leave out --lab to use the sim")
	}
	for program, source := range tools {
		if _, missing := exec.LookPath(program); missing != nil {
			err = errors.Join(err, fmt.Errorf("the lab needs %s: install %s", program, source))
		}
	}
	return err
}

func (o Options) faults() ([]hetzner.Fault, error) {
	var faults []hetzner.Fault
	for _, text := range o.Faults {
		fault, err := hetzner.ParseFault(text)
		if err != nil {
			return nil, fmt.Errorf("the lab takes only faults of the API: %w", err)
		}
		faults = append(faults, fault)
	}
	return faults, nil
}

// claimCgroup names this lab's cgroup. It first removes those of labs that died together with their janitors.
func claimCgroup() (host.Cgroup, error) {
	const format = "slipway-lab-%d"
	own, err := host.OwnCgroup()
	if err != nil {
		return nil, err
	}
	names, err := own.Children()
	for _, name := range names {
		var pid int
		if _, other := fmt.Sscanf(name, format, &pid); other == nil && (pid == os.Getpid() || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)) {
			err = errors.Join(err, own.Child(name).Remove())
		}
	}
	return own.Child(fmt.Sprintf(format, os.Getpid())), err
}
