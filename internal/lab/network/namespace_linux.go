package network

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/lab/tool"
)

// namespace is the path of a network namespace.
type namespace string

// internet is the namespace of the lab's first process, which never leaves it.
const internet namespace = "/proc/1/ns/net"

func namespaceOf(pid int) namespace { return namespace(fmt.Sprintf("/proc/%d/ns/net", pid)) }

// do runs work inside the namespace, where the sockets and processes that it makes then stay.
func (n namespace) do(work func() error) error {
	file, err := os.Open(string(n))
	if err != nil {
		return err
	}
	defer file.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so that the thread ends with this goroutine.
		if err := unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err != nil {
			done <- fmt.Errorf("enter %s: %w", n, err)
			return
		}
		done <- work()
	}()
	return <-done
}

// ip runs commands of ip(8), one a line.
func (n namespace) ip(format string, args ...any) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(format, args...) + "\n")
	return n.do(func() error { return tool.Run(cmd) })
}

func (n namespace) becomeRouter() error {
	if err := n.ip("link set lo up"); err != nil {
		return err
	}
	return n.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) })
}
