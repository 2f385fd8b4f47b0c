package hetzner

import (
	"errors"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type loadBalancerRequest struct {
	schema.LoadBalancerCreateRequest
	Services []service       `json:"services"`
	Targets  []targetRequest `json:"targets"`
}

// loadBalancerOrder is a load balancer in the making. Nothing changes until every step has passed.
type loadBalancerOrder struct {
	*call
	request loadBalancerRequest
	lb      *loadBalancer
}

func createLoadBalancer(c *call, request loadBalancerRequest) (reply, error) {
	lb := &loadBalancer{public: valueOr(request.PublicInterface, true), services: []service{}}
	o := &loadBalancerOrder{call: c, request: request, lb: lb}
	if err := inOrder(o.checkModelled, o.chooseHardware, o.addServices, o.claimName, o.claimAddresses, o.addTargets); err != nil {
		return reply{}, err
	}
	c.add(lb)
	create := c.start(job{
		command: "create_load_balancer", subject: lb, wait: c.api.waits.LoadBalancerCreate,
		during: lb.runner(lb.private), succeeded: func() { lb.built = true },
	})
	return created(envelope{"load_balancer": lb.wire(), "action": create.wire()})
}

func (o *loadBalancerOrder) checkModelled() error {
	r := o.request
	switch {
	case r.PublicNet != nil:
		return notSimulated("existing primary IPs given to a load balancer")
	case r.Algorithm != nil && r.Algorithm.Type != "round_robin":
		return notSimulated("algorithms other than round_robin")
	}
	return nil
}

func (o *loadBalancerOrder) chooseHardware() error {
	r := o.request
	o.lb.lbType = loadBalancerTypeShelf.order(o.call, r.LoadBalancerType)
	switch {
	case (r.Location == nil) == (r.NetworkZone == nil):
		o.require(false, "location", "give either a location or a network_zone")
	case r.Location != nil:
		o.lb.location = locationShelf.order(o.call, reference(*r.Location))
	default:
		o.lb.location = o.locationIn(*r.NetworkZone)
	}
	return o.invalid()
}

func (o *loadBalancerOrder) claimName() (err error) {
	o.lb.record, err = newRecord[*loadBalancer](o.call, o.request.Name, o.request.Labels)
	return err
}

func (o *loadBalancerOrder) claimAddresses() error {
	ipv4, errIPv4 := o.api.freeIPv4Locked()
	ipv6, errIPv6 := o.api.freeIPv6Locked()
	o.lb.ipv4, o.lb.ipv6 = ipv4.Addr(), ipv6
	err := errors.Join(errIPv4, errIPv6)
	if err == nil && o.request.Network != nil {
		o.lb.private, err = o.join(joinRequest{Network: *o.request.Network}, o.lb.location)
	}
	return err
}

func (o *loadBalancerOrder) addServices() error {
	for _, s := range o.request.Services {
		if err := o.checkNewService(o.lb, s); err != nil {
			return err
		}
		o.lb.services = append(o.lb.services, s)
	}
	return nil
}

func (o *loadBalancerOrder) addTargets() error {
	for _, wanted := range o.request.Targets {
		t, err := o.parseNewTarget(o.lb, wanted)
		if err != nil {
			return err
		}
		o.lb.targets = append(o.lb.targets, t)
	}
	return nil
}
