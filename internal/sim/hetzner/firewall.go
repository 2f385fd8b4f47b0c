package hetzner

import (
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const maxFirewallsPerServer = 5

type firewall struct {
	record
	rules   []rule
	applied []serverSet
}

func (*firewall) kind() string { return "firewall" }

func (f *firewall) covers(s *server) bool {
	return s.hasPublicInterface() && slices.ContainsFunc(f.applied, func(set serverSet) bool { return set.contains(s) })
}

func (f *firewall) unapply(set serverSet) { f.applied = slices.DeleteFunc(f.applied, set.equals) }

type firewallWire struct {
	schema.Firewall
	AppliedTo []appliedWire `json:"applied_to"`
}

type appliedWire struct {
	serverSetWire
	Resources []serverSetWire `json:"applied_to_resources,omitzero"`
}

func (f *firewall) wire() any {
	return firewallWire{
		ID: f.id, Name: f.name, Labels: f.labels, Created: f.created, Rules: each(f.rules, rule.wire),
		AppliedTo: each(f.applied, func(set serverSet) appliedWire {
			wire := appliedWire{serverSetWire: set.wire()}
			if set.server == nil {
				matched := keep(held[*server](f.project), set.contains)
				wire.Resources = each(matched, func(s *server) serverSetWire { return serverSet{server: s}.wire() })
			}
			return wire
		}),
	}
}

type firewallRequest struct {
	schema.FirewallCreateRequest
	ApplyTo []serverSetWire `json:"apply_to"`
}

func createFirewall(c *call, request firewallRequest) (reply, error) {
	f, rules := &firewall{}, c.parseRules(request.Rules)
	var err error
	if f.record, err = newRecord[*firewall](c, request.Name, request.Labels); err != nil {
		return reply{}, err
	}
	sets, err := c.parseApplications(f, request.ApplyTo)
	if err != nil {
		return reply{}, err
	}
	c.add(f)
	actions := append([]schema.Action{f.setRules(rules)}, f.apply(sets)...)
	return created(envelope{"firewall": f.wire(), "actions": actions})
}

func setRules(c *call, f *firewall, request schema.FirewallActionSetRulesRequest) (reply, error) {
	c.require(request.Rules != nil, "rules", "is required")
	rules := c.parseRules(request.Rules)
	if err := c.invalid(); err != nil {
		return reply{}, err
	}
	return created(envelope{"actions": []schema.Action{f.setRules(rules)}})
}

// setRules takes time only where there are servers to tell.
func (f *firewall) setRules(rules []rule) schema.Action {
	set := job{command: "set_firewall_rules", subject: f, wait: f.project.api.waits.OtherAction, succeeded: func() { f.rules = rules }}
	if len(f.applied) == 0 {
		return f.project.complete(set).wire()
	}
	return f.project.start(set).wire()
}

type applyRequest struct {
	ApplyTo []serverSetWire `json:"apply_to"`
}

func applyFirewall(c *call, f *firewall, request applyRequest) (reply, error) {
	if request.ApplyTo == nil {
		return reply{}, invalid("apply_to", "is required")
	}
	sets, err := c.parseApplications(f, request.ApplyTo)
	if err != nil {
		return reply{}, err
	}
	return created(envelope{"actions": f.apply(sets)})
}

func (c *call) parseApplications(f *firewall, wires []serverSetWire) (sets []serverSet, _ error) {
	for _, wire := range wires {
		set, err := c.parseServerSet(wire)
		switch {
		case err != nil && asRefusal(err, "").Code == "not_found":
			err = refuse("firewall_resource_not_found", "server %d not found", wire.Server.ID)
		case err != nil:
		case slices.ContainsFunc(slices.Concat(f.applied, sets), set.equals):
			err = refuse("firewall_already_applied", "the firewall is already applied to that resource")
		case set.server != nil:
			err = checkRoomForFirewalls(set.server, len(set.server.firewalls())+1)
		}
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	return sets, nil
}

func checkRoomForFirewalls(s *server, total int) error {
	if !s.hasPublicInterface() {
		return refuse("private_net_only_server", "server %q has no public interface for a firewall", s.name)
	}
	if total > maxFirewallsPerServer {
		return limitExceeded("firewalls_per_server")
	}
	return nil
}

func (f *firewall) apply(sets []serverSet) []schema.Action {
	return f.startEach("apply_firewall", sets, func(set serverSet) {
		if !set.isGone() {
			f.applied = append(f.applied, set)
		}
	})
}

func (f *firewall) startEach(command string, sets []serverSet, effect func(serverSet)) []schema.Action {
	return each(sets, func(set serverSet) schema.Action {
		return f.project.start(job{command: command, subject: f, wait: f.project.api.waits.OtherAction, succeeded: func() { effect(set) }}).wire()
	})
}

type removeRequest struct {
	RemoveFrom []serverSetWire `json:"remove_from"`
}

func removeFirewall(c *call, f *firewall, request removeRequest) (reply, error) {
	if request.RemoveFrom == nil {
		return reply{}, invalid("remove_from", "is required")
	}
	var sets []serverSet
	for _, wire := range request.RemoveFrom {
		set, err := c.parseServerSet(wire)
		switch {
		case err != nil && asRefusal(err, "").Code != "not_found":
			return reply{}, err
		case slices.ContainsFunc(f.applied, set.equals):
			sets = append(sets, set)
		case set.server != nil && f.covers(set.server):
			return reply{}, refuse("firewall_managed_by_label_selector", "the firewall is applied by a label selector")
		default:
			return reply{}, refuse("firewall_resource_not_found", "the firewall is not applied to that resource")
		}
	}
	return created(envelope{"actions": f.startEach("remove_firewall", sets, f.unapply)})
}

func deleteFirewall(c *call, f *firewall, body noBody) (reply, error) {
	if len(f.applied) > 0 {
		return reply{}, refuse("resource_in_use", "firewall %d is still in use", f.id)
	}
	return discard(c, f, body)
}
