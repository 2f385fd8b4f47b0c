package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Summary is a plan as the user reads it.
type Summary struct {
	Name string `json:"name"`
	// Changes has what is lost first. With none, there is nothing to do.
	Changes []Change `json:"changes"`
	// Hazards are what must be confirmed.
	Hazards  []string `json:"hazards,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Blocked is why only the changes at Hetzner can be made for now, and Remedy what the user can do.
	Blocked string `json:"blocked,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
	Cost    Cost   `json:"cost,omitzero"`
}

// Cost is the list price of the servers, their addresses and the API's load balancer, for a month and before tax.
type Cost struct {
	Before   float64 `json:"before"`
	After    float64 `json:"after"`
	Currency string  `json:"currency"`
}

// Change is one line of a plan.
type Change struct {
	Action  Action `json:"action"`
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
}

// Action is what happens to a change's subject.
type Action string

// The actions, in the order in which a plan lists them.
const (
	Remove  Action = "remove"
	Replace Action = "replace"
	Add     Action = "add"
	Restart Action = "restart"
	Update  Action = "update"
)

var actions = []Action{Remove, Replace, Add, Restart, Update}

func (p *planner) summarize() {
	p.Name, p.Changes = p.desired.Spec.Name, []Change{}
	p.describeMoves()
	p.describeInfra()
	p.describeKeys()
	p.describeDrift()
	p.describeAddons()
	p.describeUpgrade()
	slices.SortStableFunc(p.Changes, func(a, b Change) int { return slices.Index(actions, a.Action) - slices.Index(actions, b.Action) })

	p.warnOfStartingSizes()
	p.warnOfUpkeep()
}

func (p *planner) warnOfUpkeep() {
	file := p.desired.Spec
	tendsItself := func(pool spec.Pool) bool { return pool.AutoRepair || pool.Autoscale != nil }
	if file.Expires != 0 || !file.Upgrades.Window.IsZero() || slices.ContainsFunc(file.Pools, tendsItself) {
		p.Warnings = append(p.Warnings, "autoscale, autoRepair, expires, scheduled upgrades and the renewal of certificates act only while an engine or worker runs")
	}
}

func (p *planner) describeUpgrade() {
	if p.UpgradeTo != "" {
		p.note(Restart, "nodes", fmt.Sprintf("each is drained and upgraded in place, from %s to %s", OldestRelease(p.record), p.UpgradeTo))
	}
}

// warnOfStartingSizes says so where a file's count is not followed, because the pool follows its pods.
func (p *planner) warnOfStartingSizes() {
	if p.intent.File == nil {
		return
	}
	file, _ := spec.Parse(p.intent.File) // Desire has read it already.
	for _, asked := range file.Pools {
		if pool, _ := p.desired.Spec.Pool(asked.Name); asked.Autoscale != nil && asked.Count != asked.Autoscale.Min && asked.Count != pool.Count {
			p.Warnings = append(p.Warnings, fmt.Sprintf("pool %s autoscales, so its count is only a starting size: it stays at %d until its pods or `slipway scale` change that", pool.Name, pool.Count))
		}
	}
}

func (p *planner) note(action Action, subject, detail string) {
	p.Changes = append(p.Changes, Change{action, subject, detail})
}

func (p *planner) hazard(format string, args ...any) {
	p.Hazards = append(p.Hazards, fmt.Sprintf(format, args...))
}

func (p *planner) describeMoves() {
	for _, m := range p.All().Moves {
		made := m.Add.Recipe.Type + " in " + m.Add.Recipe.Location
		switch {
		case m.Adds() && m.Removes():
			p.note(Replace, "node "+m.Remove.Name, fmt.Sprintf("by %s, %s: %s", m.Add.Name, made, m.Reason))
		case m.Removes():
			p.note(Remove, "node "+m.Remove.Name, m.Reason)
		case m.Add.Phase != state.Pending:
			p.note(Add, "node "+m.Add.Name, made+", begun earlier")
		default:
			p.note(Add, "node "+m.Add.Name, made)
		}
		if m.Removes() && !m.Empty {
			p.hazard("node %s is deleted, with all that is on its disk", m.Remove.Name)
		}
	}
}

func (p *planner) describeInfra() {
	infra, old := p.desired.Infra, p.record.Cluster
	nodes := slices.Concat(p.record.Nodes, p.All().Arrivals())
	if infra.NetworkID == 0 {
		p.note(Add, "network", p.desired.Ranges.Network.String())
	}
	if infra.SSHKeyID == 0 {
		p.note(Add, "SSH key", "")
	}
	for _, role := range Roles(nodes) {
		if infra.Firewalls[role] == 0 {
			p.note(Add, "firewall", "for the "+string(role)+" nodes")
		}
	}
	for _, group := range PlacementGroups(p.All().Arrivals()) {
		if infra.PlacementGroups[group] == 0 {
			p.note(Add, "placement group "+group, "")
		}
	}

	had, lacks, wanted := old.Infra.LoadBalancer.ID != 0, p.desired.LacksLoadBalancer(), p.desired.Spec.HasLoadBalancer()
	switch {
	case lacks && had:
		p.note(Replace, "API load balancer", "by one in "+p.desired.Spec.Location)
	case lacks:
		p.note(Add, "API load balancer", "in "+p.desired.Spec.Location)
	case had && !wanted:
		p.note(Remove, "API load balancer", "one control plane needs none")
	}
	holderLeaves := slices.ContainsFunc(p.All().Departures(), func(m Move) bool { return m.Remove.Addresses == old.API })
	if p.record.Founder.Founded && (lacks || had && !wanted || holderLeaves) {
		p.hazard("the API's address moves from %s, so kubeconfigs on other machines must be made again", old.API.PublicIPv4)
	}
}

func (p *planner) describeKeys() {
	old := p.record.Cluster
	for _, d := range spec.Diff(old.Spec, p.desired.Spec) {
		subject := d.Key
		if d.Pool != "" {
			subject = "pools." + d.Pool + d.Key[len("pools"):]
		}
		switch {
		case d.Key == "pools.name" && d.To == "":
			p.note(Remove, "pool "+d.Pool, "")
		case d.Key == "pools.name":
			p.note(Add, "pool "+d.Pool, "")
		default:
			p.note(Update, subject, cmp.Or(d.From, "unset")+" becomes "+cmp.Or(d.To, "unset"))
		}
		switch {
		case d.Key == "pools.count" && p.intent.File != nil && slices.Contains(old.Scaled, d.Pool):
			p.hazard("pool %s was scaled to %s, and the file sets it to %s", d.Pool, d.From, d.To)
		case d.Key == "expires" && d.To != "":
			p.hazard("the cluster deletes itself after %s", d.To)
		case d.Key == "pools.taints" && p.evictsPods(d.Pool):
			p.hazard("a NoExecute taint throws the pods that do not tolerate it off pool %s, whatever their disruption budgets", d.Pool)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.desired.Secrets)) {
		if value, had := old.Secrets[key]; had && value != p.desired.Secrets[key] {
			p.note(Update, key, "a new value")
		}
	}
	if at := p.desired.ExpiresAt; !at.IsZero() && p.intent.IsWhole() {
		p.Warnings = append(p.Warnings, "the cluster deletes itself at "+at.Format(time.RFC3339))
	}
}

func (p *planner) evictsPods(name string) bool {
	old, _ := p.record.Cluster.Spec.Pool(name)
	pool, _ := p.desired.Spec.Pool(name)
	return old.Count > 0 && slices.ContainsFunc(pool.Taints, func(t spec.Taint) bool { return t.Effect == "NoExecute" && !slices.Contains(old.Taints, t) })
}

func (p *planner) describeDrift() {
	if p.intent.IsWhole() {
		p.Changes = append(p.Changes, p.seen.Drift...)
	}
	for _, node := range p.record.Nodes {
		if slices.ContainsFunc(p.All().Moves, func(m Move) bool { return m.Remove.Name == node.Name }) {
			continue
		}
		if p.seen.Nodes[node.Name].Mismarked {
			p.note(Update, "node "+node.Name, "labels and taints")
		}
		if p.intent.IsWhole() && node.Phase == state.Ready && node.Upkeep != p.desired.Upkeep(node) {
			p.note(Update, "node "+node.Name, "its own updates and backups")
		}
		if node.Chore != "" {
			p.note(Update, "node "+node.Name, "uncordon it")
		}
		if node.IsMember() && !p.record.Cluster.FindsAPI(node) {
			p.note(Update, "node "+node.Name, "the API's address")
		}
	}
}

func (p *planner) describeAddons() {
	if !p.Addons {
		return
	}
	old, wanted := p.record.Cluster.Addons.Names, p.seen.Addons.Names
	for _, name := range old {
		if !slices.Contains(wanted, name) {
			p.note(Remove, "addon "+name, "")
			p.hazard("addon %s is removed", name)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(old, name) {
			p.note(Add, "addon "+name, "")
		}
	}
	if slices.Equal(old, wanted) {
		p.note(Restart, "addons", "those whose settings change")
	}
}
