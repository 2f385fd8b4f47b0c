package hetzner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const maxUserData = 32 << 10

// serverRequest corrects the schema's type: keys may be names, and both address families default to on.
type serverRequest struct {
	schema.ServerCreateRequest
	SSHKeys   []schema.IDOrName `json:"ssh_keys"`
	PublicNet struct {
		EnableIPv4 *bool  `json:"enable_ipv4"`
		EnableIPv6 *bool  `json:"enable_ipv6"`
		IPv4       *int64 `json:"ipv4"`
		IPv6       *int64 `json:"ipv6"`
	} `json:"public_net"`
}

// serverOrder is a server in the making. Nothing changes until every step has passed.
type serverOrder struct {
	*call
	request   serverRequest
	server    *server
	firewalls []*firewall
}

func createServer(c *call, request serverRequest) (reply, error) {
	o := &serverOrder{call: c, request: request, server: &server{status: "initializing", userData: request.UserData}}
	err := inOrder(
		o.checkModelled, o.chooseHardware, o.claimName, o.findKeys, o.joinGroup,
		o.joinNetwork, o.claimAddresses, o.findFirewalls, o.checkCapacity,
	)
	if err != nil {
		return reply{}, err
	}
	return o.place()
}

func (o *serverOrder) checkModelled() error {
	r := o.request
	switch {
	case len(r.Volumes) > 0 || valueOr(r.Automount, false):
		return notSimulated("volumes given when a server is created")
	case r.PublicNet.IPv4 != nil || r.PublicNet.IPv6 != nil:
		return notSimulated("existing primary IPs given when a server is created")
	case len(r.Networks) > 1:
		return notSimulated("a server in several networks")
	}
	return nil
}

func (o *serverOrder) chooseHardware() error {
	s := o.server
	o.require(len(s.userData) <= maxUserData, "user_data", "must be at most 32 KiB")
	s.serverType = o.serverTypeShelf().order(o.call, o.request.ServerType)
	if err := o.invalid(); err != nil {
		return err
	}
	fitting := keep(images, func(i schema.Image) bool { return i.Architecture == s.serverType.Architecture })
	s.image = imageShelf(fitting).order(o.call, o.request.Image)
	sold := keep(s.serverType.Locations, isSold)
	if len(sold) == 0 {
		return invalid("server_type", "unsupported location for server type")
	}
	s.location = locationShelf.order(o.call, reference(cmp.Or(o.request.Location, sold[0].Name)))
	offered := slices.ContainsFunc(sold, func(l schema.ServerTypeLocation) bool { return l.ID == s.location.ID })
	o.require(offered, "server_type", "unsupported location for server type")
	return o.invalid()
}

func (o *serverOrder) claimName() (err error) {
	o.server.record, err = newRecord[*server](o.call, o.request.Name, o.request.Labels)
	return err
}

func (o *serverOrder) findKeys() (err error) {
	o.server.sshKeys, err = o.publicKeys(o.request.SSHKeys)
	return err
}

func (o *serverOrder) joinGroup() error {
	if o.request.PlacementGroup == 0 {
		return nil
	}
	group, err := byID[*placementGroup](o.project, o.request.PlacementGroup)
	if err != nil {
		return err
	}
	if len(group.servers()) >= maxServersPerGroup {
		return refuse("service_error", "placement group %d contains already %d servers", group.id, maxServersPerGroup)
	}
	o.server.group = group
	return nil
}

func (o *serverOrder) joinNetwork() (err error) {
	if len(o.request.Networks) > 0 {
		o.server.private, err = o.join(joinRequest{Network: o.request.Networks[0]}, o.server.location)
	}
	return err
}

func (o *serverOrder) claimAddresses() error {
	s := o.server
	var errIPv4, errIPv6 error
	if valueOr(o.request.PublicNet.EnableIPv4, true) {
		s.ipv4 = &primaryIP{server: s}
		s.ipv4.prefix, errIPv4 = o.api.freeIPv4Locked()
	}
	if valueOr(o.request.PublicNet.EnableIPv6, true) {
		s.ipv6 = &primaryIP{server: s}
		s.ipv6.prefix, errIPv6 = o.api.freeIPv6Locked()
	}
	o.require(s.hasPublicInterface() || s.private != nil || !o.starts(), "public_net", "a server without a network interface cannot be started")
	return errors.Join(errIPv4, errIPv6, o.invalid())
}

func (o *serverOrder) findFirewalls() error {
	for _, wanted := range o.request.Firewalls {
		f, err := byID[*firewall](o.project, wanted.Firewall)
		if err != nil {
			return err
		}
		o.require(!slices.Contains(o.firewalls, f), "firewalls", "firewall %d is given twice", f.id)
		o.firewalls = append(o.firewalls, f)
	}
	if len(o.firewalls) == 0 {
		return nil
	}
	return errors.Join(o.invalid(), checkRoomForFirewalls(o.server, len(o.firewalls)))
}

func (o *serverOrder) checkCapacity() error {
	s := o.server
	if err := errors.Join(o.api.checkQuotaLocked("core", s.serverType.Cores), o.api.checkQuotaLocked("primary_ip", len(o.addresses()))); err != nil {
		return err
	}
	if _, inStock := o.api.stockLocked(s.serverType.Name, s.location.Name); !inStock {
		return refuse("resource_unavailable", "error during placement")
	}
	return nil
}

func (o *serverOrder) starts() bool { return valueOr(o.request.StartAfterCreate, true) }

func (o *serverOrder) addresses() []*primaryIP {
	return without([]*primaryIP{o.server.ipv4, o.server.ipv6}, nil)
}

func (o *serverOrder) place() (reply, error) {
	s := o.server
	o.add(s)
	for _, ip := range o.addresses() {
		o.addPrimaryIP(ip)
	}
	for _, f := range o.firewalls {
		f.applied = append(f.applied, serverSet{server: s})
	}
	create := o.start(o.createJob())
	next := []schema.Action{}
	if o.starts() {
		start := s.startJob()
		start.after = create
		next = append(next, o.start(start).wire())
	}
	var password *string
	if len(s.sshKeys) == 0 {
		password = new(rand.Text())
	}
	return created(envelope{"server": s.wire(), "action": create.wire(), "next_actions": next, "root_password": password})
}

// createJob leaves a server behind if it fails: off, never to start, and still on the bill.
func (o *serverOrder) createJob() job {
	s, machine := o.server, o.server.machine()
	return job{
		command: "create_server", subject: s, wait: o.api.waits.ServerCreate,
		during: func(ctx context.Context) error { return o.api.config.Hardware.CreateMachine(ctx, machine) },
		succeeded: func() {
			s.built, s.status = true, "off"
			if o.starts() {
				s.status = "starting"
			}
		},
		failed: s.setStatus("off"),
	}
}
