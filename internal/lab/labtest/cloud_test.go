//go:build lab

package labtest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	world "github.com/slipway/slipway/internal/lab"
)

func (l *lab) servers() []*hcloud.Server {
	l.Helper()
	servers, err := l.cloud.Server.All(l.Context())
	l.must(err)
	return servers
}

func (l *lab) server(name string) *hcloud.Server {
	l.Helper()
	server, _, err := l.cloud.Server.GetByName(l.Context(), name)
	if server == nil {
		l.Fatalf("no server is named %s: %v", name, err)
	}
	return server
}

// inventory names every resource of the project, by its collection in the API.
func (l *lab) inventory() map[string][]string {
	l.Helper()
	found := map[string][]string{}
	for _, kind := range []string{"servers", "primary_ips", "networks", "firewalls", "placement_groups", "ssh_keys", "load_balancers", "volumes", "certificates"} {
		request, err := l.cloud.NewRequest(l.Context(), "GET", "/"+kind, nil)
		l.must(err)
		var answer map[string]json.RawMessage
		_, err = l.cloud.Do(request, &answer)
		resources, err := decode[[]struct{ Name string }](string(answer[kind]), err)
		l.must(err)
		for _, resource := range resources {
			found[kind] = append(found[kind], resource.Name)
		}
	}
	return found
}

func (l *lab) loadBalancer() *hcloud.LoadBalancer {
	l.Helper()
	balancers, err := l.cloud.LoadBalancer.All(l.Context())
	if len(balancers) != 1 {
		l.Fatalf("the project has %d load balancers, want the API's: %v", len(balancers), err)
	}
	return balancers[0]
}

// balancesOver checks that exactly these servers are the healthy targets of the API's load balancer.
func (l *lab) balancesOver(names ...string) error {
	targets := l.loadBalancer().Targets[0].Targets
	var healthy []string
	for _, server := range l.servers() {
		if slices.ContainsFunc(targets, func(t hcloud.LoadBalancerTarget) bool {
			return t.Server.Server.ID == server.ID && t.HealthStatus[0].Status == hcloud.LoadBalancerTargetHealthStatusStatusHealthy
		}) {
			healthy = append(healthy, server.Name)
		}
	}
	return sameNames("healthy targets", healthy, names)
}

func sameNames(what string, got, want []string) error {
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("%s are %v, want %v", what, got, want)
	}
	return nil
}

// on runs a shell command as root on a server, without SSH.
func on(server, command string) (string, error) {
	pid, err := os.ReadFile(filepath.Join(world.HostsDir, server, "pid"))
	if err != nil {
		return "", err
	}
	// Until its init is systemd, a host still has this machine's files.
	if name, _ := os.ReadFile("/proc/" + string(pid) + "/comm"); string(name) != "systemd\n" {
		return "", fmt.Errorf("%s has not booted", server)
	}
	cmd := exec.Command("nsenter", "--all", "--root", "--wd", "--target", string(pid), "/bin/sh", "-c", command)
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"}
	return output(cmd)
}

// describe prints what helps to explain a failure.
func (l *lab) describe() {
	show := func(title, text string, err error) {
		if err != nil {
			text = err.Error()
		}
		fmt.Printf("---- %s\n%s\n", title, text)
	}
	text, err := kubectl("get", "nodes,pods,events", "--all-namespaces", "--output=wide")
	show("the cluster", text, err)
	for _, server := range l.servers() {
		text, err := on(server.Name, "tail -n 15 /var/lib/slipway/jobs/*.log; journalctl --no-pager --lines 30")
		show(server.Name, text, err)
	}
}
