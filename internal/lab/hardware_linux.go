package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/lab/host"
	"github.com/slipway/slipway/internal/lab/network"
	"github.com/slipway/slipway/internal/lab/parts"
	"github.com/slipway/slipway/internal/sim/balancer"
	"github.com/slipway/slipway/internal/sim/hetzner"
)

// hardware puts real hosts behind the API. It is no [hetzner.Rewirer], so the API refuses to change a server's network.
type hardware struct {
	cloud   hetzner.Cloud
	parts   parts.Parts
	cgroup  host.Cgroup
	network *network.Network

	mu      sync.Mutex
	servers map[int64]*server
}

type server struct {
	hetzner.Machine
	disk *host.Disk
	// powerOff returns when the server has stopped. It does nothing to one that is off.
	powerOff func()
}

func (h *hardware) CreateMachine(_ context.Context, machine hetzner.Machine) error {
	if machine.Image != parts.StockImage || machine.Architecture != "x86" {
		return fmt.Errorf("the lab has only %s on x86, not %s on %s", parts.StockImage, machine.Image, machine.Architecture)
	}
	disk, err := h.newDisk()
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.servers[machine.ID] = &server{Machine: machine, disk: disk, powerOff: func() {}}
	return nil
}

func (h *hardware) PowerOn(ctx context.Context, id int64) error {
	s := h.server(id)
	ctx, cut := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for again := true; again && ctx.Err() == nil; {
			var err error
			// The API shows a server that fails to boot as running, so only the log can tell.
			if again, err = h.boot(ctx, s); err != nil && ctx.Err() == nil {
				log.Printf("%s does not boot: %v", s.Name, err)
			}
		}
	})
	s.powerOff = func() {
		cut()
		running.Wait()
	}
	return nil
}

func (h *hardware) PowerOff(_ context.Context, id int64) error {
	h.server(id).powerOff()
	return nil
}

func (h *hardware) DestroyMachine(_ context.Context, id int64) error {
	s := h.server(id)
	s.powerOff()
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.servers, id)
	return s.disk.Close()
}

func (h *hardware) CreateLoadBalancer(_ context.Context, lb hetzner.LoadBalancer) (balancer.Host, error) {
	return h.network.AddLoadBalancer(lb)
}

func (h *hardware) server(id int64) *server {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.servers[id]
}

func (h *hardware) newDisk() (*host.Disk, error) {
	return host.NewDisk(h.parts.Cache, h.parts.StockDisk())
}

// boot runs a server until it stops: from its disk, or from a copy of the stock image that plays the rescue system.
func (h *hardware) boot(ctx context.Context, s *server) (reboot bool, err error) {
	boot := host.Boot{
		Dir: filepath.Join(HostsDir, s.Name), Cgroup: h.cgroup.Child(strconv.FormatInt(s.ID, 10)),
		Root: s.disk.Path(), Disk: s.disk.Path(),
	}
	if next := h.cloud.NextBoot(s.ID); next.Rescue {
		rescue, err := h.newDisk()
		if err != nil {
			return false, err
		}
		defer func() { _ = rescue.Close() }()
		boot.Root, boot.Files = rescue.Path(), rescueFiles(next.SSHKeys)
	} else if boot.Files, err = s.seed(); err != nil {
		return false, err
	}
	return host.Run(ctx, boot, func(pid int) error { return h.network.Connect(pid, s.Machine) })
}

// seed is cloud-init's NoCloud data source, in place of Hetzner's metadata service.
func (s *server) seed() (map[string]string, error) {
	metadata, err := json.Marshal(struct {
		ID       string   `json:"instance-id"`
		Hostname string   `json:"local-hostname"`
		Keys     []string `json:"public-keys,omitempty"`
	}{strconv.FormatInt(s.ID, 10), s.Name, s.SSHKeys})
	const dir = "/var/lib/cloud/seed/nocloud/"
	return map[string]string{dir + "meta-data": string(metadata), dir + "user-data": s.UserData}, err
}

// rescueFiles make a system that ignores user_data, and has a host key that nobody knows.
func rescueFiles(keys []string) map[string]string {
	return map[string]string{
		"/etc/hostname":                  "rescue\n",
		"/etc/cloud/cloud-init.disabled": "",
		"/root/.ssh/authorized_keys":     strings.Join(keys, "\n") + "\n",

		"/etc/systemd/system/ssh.service.d/keys.conf": "[Service]\nExecStartPre=\nExecStartPre=ssh-keygen -A\n",
	}
}
