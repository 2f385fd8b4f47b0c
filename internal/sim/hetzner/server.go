package hetzner

import (
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/internal/sim/latency"
)

// rescueLifetime is how long an enabled rescue system waits for its boot.
const rescueLifetime = time.Hour

var serverStatuses = []string{"initializing", "starting", "running", "stopping", "off", "deleting", "migrating", "rebuilding", "unknown"}

type server struct {
	record
	status     string
	serverType schema.ServerType
	image      schema.Image
	location   schema.Location
	userData   string
	sshKeys    []string
	ipv4, ipv6 *primaryIP
	private    *membership
	group      *placementGroup
	// built is set once create_server has succeeded, and the machine exists.
	built       bool
	rescueKeys  []string
	rescueUntil time.Time
	// powerCuts counts the times that the API has cut the power.
	powerCuts int
}

func (*server) kind() string { return "server" }

func (s *server) rescueEnabled() bool { return time.Now().Before(s.rescueUntil) }

func (s *server) hasPublicInterface() bool { return s.ipv4 != nil || s.ipv6 != nil }

func (s *server) setStatus(status string) func() { return func() { s.status = status } }

func (s *server) machine() Machine {
	m := Machine{
		ID: s.id, Name: s.name, Image: *s.image.Name, Architecture: s.serverType.Architecture,
		ServerType: s.serverType.Name, Location: s.location.Name,
		UserData: s.userData, SSHKeys: slices.Clone(s.sshKeys),
	}
	if s.private.attached() {
		m.Private = s.private.attachment(s.id)
	}
	if s.ipv4 != nil {
		m.PublicIPv4 = s.ipv4.prefix.Addr()
	}
	if s.ipv6 != nil {
		m.PublicIPv6 = s.ipv6.prefix
	}
	return m
}

// NextBoot implements Cloud.
func (a *API) NextBoot(id int64) Boot {
	a.mu.Lock()
	defer a.mu.Unlock()
	s, found := lookUp(everywhere[*server](a), id)
	if !found || !s.rescueEnabled() {
		return Boot{}
	}
	s.rescueUntil = time.Time{}
	return Boot{Rescue: true, SSHKeys: s.rescueKeys}
}

// onMachine binds a hardware call to this server.
func (s *server) onMachine(do func(context.Context, int64) error) func(context.Context) error {
	id := s.id
	return func(ctx context.Context) error { return do(ctx, id) }
}

func (s *server) startJob() job {
	a := s.project.api
	return job{
		command: "start_server", subject: s, wait: a.waits.PowerOn, then: s.onMachine(a.config.Hardware.PowerOn),
		succeeded: s.setStatus("running"), failed: s.setStatus("off"),
	}
}

func powerOn(c *call, s *server, _ noBody) (reply, error) {
	if s.status == "running" {
		return accepted(c.complete(job{command: "start_server", subject: s}))
	}
	if !s.hasPublicInterface() && s.private == nil {
		return reply{}, refuse("service_error", "a server without a network interface cannot be started")
	}
	start := s.startJob()
	if !s.built {
		start.then = func(context.Context) error { return errors.New("the server was never created") }
	}
	s.status = "starting"
	return accepted(c.start(start))
}

func powerOff(c *call, s *server, _ noBody) (reply, error) {
	if s.status == "off" {
		return accepted(c.complete(job{command: "stop_server", subject: s}))
	}
	s.status = "stopping"
	s.powerCuts++
	return accepted(c.start(job{
		command: "stop_server", subject: s, wait: c.api.waits.OtherAction, during: s.onMachine(c.api.config.Hardware.PowerOff),
		succeeded: s.setStatus("off"), failed: s.setStatus("running"),
	}))
}

// shutDown only presses the button. The system takes its time, with the server unlocked and shown as running.
func shutDown(c *call, s *server, _ noBody) (reply, error) {
	a, cuts := c.api, s.powerCuts
	return accepted(c.start(job{command: "shutdown_server", subject: s, wait: a.waits.OtherAction, succeeded: func() {
		a.running.Go(func() { s.halt(cuts) })
	}}))
}

// halt ends a shutdown, unless the system that began it is gone.
func (s *server) halt(cuts int) {
	a := s.project.api
	if a.sleepUntil(time.Now().Add(a.waits.ServiceRestart)) != nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.status != "running" || s.powerCuts != cuts || s.deleting {
		return
	}
	s.status = "stopping"
	s.powerCuts++
	s.busy++
	a.mu.Unlock()
	err := a.config.Hardware.PowerOff(a.ctx, s.id)
	a.mu.Lock()
	s.busy--
	if s.status = "off"; err != nil {
		s.status = "unknown"
	}
}

func reset(c *call, s *server, _ noBody) (reply, error) {
	if s.status != "running" {
		return reply{}, notSimulated("the reset of a server that is off")
	}
	s.powerCuts++
	hardware := c.api.config.Hardware
	return accepted(c.start(job{
		command: "reset_server", subject: s, wait: c.api.waits.PowerOn,
		during: s.onMachine(hardware.PowerOff), then: s.onMachine(hardware.PowerOn),
	}))
}

func enableRescue(c *call, s *server, request schema.ServerActionEnableRescueRequest) (reply, error) {
	if valueOr(request.Type, "linux64") != "linux64" {
		return reply{}, invalid("type", "must be linux64")
	}
	keys, err := c.publicKeys(each(request.SSHKeys, func(id int64) schema.IDOrName { return schema.IDOrName{ID: id} }))
	if err != nil {
		return reply{}, err
	}
	act := c.start(job{command: "enable_rescue", subject: s, wait: c.api.waits.EnableRescue, succeeded: func() {
		s.rescueKeys, s.rescueUntil = keys, time.Now().Add(latency.Scale(rescueLifetime, c.api.config.Speed))
	}})
	return created(envelope{"action": act.wire(), "root_password": rand.Text()})
}

func disableRescue(c *call, s *server, _ noBody) (reply, error) {
	return accepted(c.start(job{command: "disable_rescue", subject: s, wait: c.api.waits.OtherAction, succeeded: func() {
		s.rescueUntil = time.Time{}
	}}))
}

func protectServer(c *call, s *server, request schema.ServerActionChangeProtectionRequest) (reply, error) {
	if valueOr(request.Delete, s.protected) != valueOr(request.Rebuild, s.protected) {
		return reply{}, invalid("rebuild", "must be the same as delete")
	}
	return protect(c, s, protectRequest{Delete: request.Delete})
}

func deleteServer(c *call, s *server, _ noBody) (reply, error) {
	if err := checkUnprotected(s); err != nil {
		return reply{}, err
	}
	deletion := job{
		command: "delete_server", subject: s, wait: c.api.waits.ServerDelete,
		succeeded: s.release, failed: func() { s.deleting = false },
	}
	if s.built {
		deletion.during = s.onMachine(c.api.config.Hardware.DestroyMachine)
	}
	s.deleting = true
	return ok(envelope{"action": c.start(deletion).wire()})
}

// release removes a deleted server, and every trace of it in other resources.
func (s *server) release() {
	p := s.project
	p.remove(s)
	for _, ip := range held[*primaryIP](p) {
		if ip.server == s {
			p.remove(ip)
		}
	}
	for _, v := range s.volumes() {
		v.server = nil
	}
	for _, f := range held[*firewall](p) {
		f.unapply(serverSet{server: s})
	}
	for _, lb := range held[*loadBalancer](p) {
		lb.targets = keep(lb.targets, func(t target) bool { return t.server != s })
	}
}

func (s *server) owns(address netip.Addr) bool {
	return (s.ipv4 != nil && s.ipv4.prefix.Contains(address)) || (s.ipv6 != nil && s.ipv6.prefix.Contains(address))
}

func (s *server) volumes() []*volume {
	return keep(held[*volume](s.project), func(v *volume) bool { return v.server == s })
}

func (s *server) firewalls() []*firewall {
	return keep(held[*firewall](s.project), func(f *firewall) bool { return f.covers(s) })
}

// serverWire corrects schema.Server, which cannot say that an address family is disabled.
type serverWire struct {
	schema.Server
	PublicNet publicNetWire `json:"public_net"`
}

type publicNetWire struct {
	IPv4        *schema.ServerPublicNetIPv4 `json:"ipv4"`
	IPv6        *schema.ServerPublicNetIPv6 `json:"ipv6"`
	FloatingIPs []int64                     `json:"floating_ips"`
	Firewalls   []schema.ServerFirewall     `json:"firewalls"`
}

func (s *server) wire() any {
	wire := schema.Server{
		ID: s.id, Name: s.name, Labels: s.labels, Created: s.created, Status: s.status, Locked: s.busy > 0,
		ServerType: s.project.advertise(serverTypeByID(s.serverType.ID)), Image: &s.image, Location: s.location,
		PrimaryDiskSize: s.serverType.Disk, IncludedTraffic: includedTraffic, RescueEnabled: s.rescueEnabled(),
		Protection: schema.ServerProtection{Delete: s.protected, Rebuild: s.protected},
		PrivateNet: []schema.ServerPrivateNet{},
		Volumes:    each(s.volumes(), idOf),
		LoadBalancers: each(keep(listed[*loadBalancer](s.project), func(lb *loadBalancer) bool {
			return slices.ContainsFunc(lb.targets, func(t target) bool { return t.contains(s) })
		}), idOf),
	}
	// Until the server is built the answer is preliminary, and lacks the private address.
	if private := s.private.attachment(s.id); s.private.attached() && s.built {
		wire.PrivateNet = append(wire.PrivateNet, schema.ServerPrivateNet{
			Network: private.NetworkID, IP: private.IP.String(), MACAddress: private.MAC.String(), AliasIPs: []string{},
		})
	}
	if s.group != nil {
		wire.PlacementGroup = new(s.group.schema())
	}
	return serverWire{Server: wire, PublicNet: s.publicNetWire()}
}

func (s *server) publicNetWire() publicNetWire {
	status := "pending"
	if s.built {
		status = "applied"
	}
	wire := publicNetWire{FloatingIPs: []int64{}, Firewalls: each(s.firewalls(), func(f *firewall) schema.ServerFirewall {
		return schema.ServerFirewall{ID: f.id, Status: status}
	})}
	if s.ipv4 != nil {
		wire.IPv4 = &schema.ServerPublicNetIPv4{ID: s.ipv4.id, IP: s.ipv4.text(), DNSPtr: s.ipv4.name + ".invalid"}
	}
	if s.ipv6 != nil {
		wire.IPv6 = &schema.ServerPublicNetIPv6{ID: s.ipv6.id, IP: s.ipv6.text()}
	}
	return wire
}
