package hetzner

import (
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const maxVolumesPerServer = 16

// volume is a record only: no machine sees it as a disk.
type volume struct {
	record
	status   string
	size     int
	format   *string
	location schema.Location
	server   *server
}

func (*volume) kind() string { return "volume" }

func (v *volume) wire() any {
	wire := schema.Volume{
		ID: v.id, Name: v.name, Labels: v.labels, Created: v.created, Status: v.status, Size: v.size, Format: v.format,
		Location: v.location, Protection: schema.VolumeProtection{Delete: v.protected},
		LinuxDevice: fmt.Sprintf("/dev/disk/by-id/scsi-0HC_Volume_%d", v.id),
	}
	if v.server != nil {
		wire.Server = &v.server.id
	}
	return wire
}

func createVolume(c *call, request schema.VolumeCreateRequest) (reply, error) {
	v := &volume{status: "creating", size: request.Size, format: request.Format}
	c.require(v.size >= 10 && v.size <= 10240, "size", "must be 10 to 10240 GB")
	c.requireOneOf("format", valueOr(v.format, "ext4"), "ext4", "xfs")
	err := c.placeVolume(v, request)
	if err != nil {
		return reply{}, err
	}
	if v.record, err = newRecord[*volume](c, request.Name, request.Labels); err != nil {
		return reply{}, err
	}
	c.add(v)
	wait := c.api.waits.OtherAction
	create := c.start(job{command: "create_volume", subject: v, wait: wait, succeeded: func() { v.status = "available" }})
	next := []schema.Action{}
	if v.server != nil {
		next = append(next, c.start(job{command: "attach_volume", subject: v, after: create, wait: wait, failed: v.detach}).wire())
	}
	return created(envelope{"volume": v.wire(), "action": create.wire(), "next_actions": next})
}

func (c *call) placeVolume(v *volume, request schema.VolumeCreateRequest) (err error) {
	if (request.Server == nil) == (request.Location == nil) {
		return invalid("location", "give either a location or a server")
	}
	if request.Location != nil {
		v.location = locationShelf.order(c, *request.Location)
		return nil
	}
	if v.server, err = byID[*server](c.project, *request.Server); err != nil {
		return err
	}
	if len(v.server.volumes()) >= maxVolumesPerServer {
		return limitExceeded("volumes_per_server")
	}
	v.location = v.server.location
	return checkUnlocked(v.server)
}

func (v *volume) detach() { v.server = nil }

func detachVolume(c *call, v *volume, _ noBody) (reply, error) {
	if v.server != nil {
		if err := checkUnlocked(v.server); err != nil {
			return reply{}, err
		}
	}
	return accepted(c.start(job{command: "detach_volume", subject: v, wait: c.api.waits.OtherAction, succeeded: v.detach}))
}

func deleteVolume(c *call, v *volume, body noBody) (reply, error) {
	if v.server != nil {
		return reply{}, refuse("service_error", "volume %d is still attached to server %d", v.id, v.server.id)
	}
	return discard(c, v, body)
}
