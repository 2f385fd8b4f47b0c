package hetzner

import "slices"

type targetRequest struct {
	serverSetWire
	UsePrivateIP bool `json:"use_private_ip"`
}

func (c *call) parseNewTarget(lb *loadBalancer, request targetRequest) (target, error) {
	set, err := c.parseServerSet(request.serverSetWire)
	if err != nil {
		return target{}, err
	}
	t := target{serverSet: set, usePrivateIP: request.UsePrivateIP}
	return t, lb.checkTarget(t)
}

func (lb *loadBalancer) checkTarget(t target) error {
	if slices.ContainsFunc(lb.targets, func(other target) bool { return other.equals(t.serverSet) }) {
		return refuse("target_already_defined", "the target is already defined")
	}
	if len(lb.targets) >= lb.lbType.MaxTargets {
		return limitExceeded("target")
	}
	if t.usePrivateIP && lb.private == nil {
		return refuse("load_balancer_not_attached_to_network", "use_private_ip needs a network")
	}
	if t.server == nil {
		return nil
	}
	switch _, reached := lb.reach(t.server, t.usePrivateIP); {
	case reached:
		return nil
	case t.usePrivateIP:
		return refuse("resolve_cloud_private_targets_error", "server %d is not in the load balancer's network", t.server.id)
	default:
		return refuse("resolve_cloud_public_targets_error", "server %d has no public IPv4 address", t.server.id)
	}
}

func addTarget(c *call, lb *loadBalancer, request targetRequest) (reply, error) {
	t, err := c.parseNewTarget(lb, request)
	if err != nil {
		return reply{}, err
	}
	if !t.usePrivateIP && !lb.public {
		return reply{}, refuse("load_balancer_public_interface_disabled", "a public target needs the public interface")
	}
	return accepted(c.start(job{command: "add_target", subject: lb, wait: c.api.waits.OtherAction, succeeded: func() {
		if !t.isGone() {
			lb.targets = append(lb.targets, t)
		}
	}}))
}

func removeTarget(c *call, lb *loadBalancer, request serverSetWire) (reply, error) {
	set, err := c.parseServerSet(request)
	if err != nil {
		return reply{}, err
	}
	named := func(t target) bool { return t.equals(set) }
	if !slices.ContainsFunc(lb.targets, named) {
		return reply{}, refuse("not_found", "load balancer %d has no such target", lb.id)
	}
	return accepted(c.start(job{command: "remove_target", subject: lb, wait: c.api.waits.OtherAction, succeeded: func() {
		lb.targets = slices.DeleteFunc(lb.targets, named)
	}}))
}
