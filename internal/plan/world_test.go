package plan_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

type edit func(*spec.Cluster)

func pool(c *spec.Cluster, name string) *spec.Pool {
	return &c.Pools[slices.IndexFunc(c.Pools, func(p spec.Pool) bool { return p.Name == name })]
}

func count(name string, n int) edit { return func(c *spec.Cluster) { pool(c, name).Count = n } }

func retype(name string) edit { return func(c *spec.Cluster) { pool(c, name).Type = "cx43" } }

func rename(name, to string) edit { return func(c *spec.Cluster) { pool(c, name).Name = to } }

func spread(name string, locations ...string) edit {
	return func(c *spec.Cluster) { pool(c, name).Locations = locations }
}

func drop(name string) edit {
	return func(c *spec.Cluster) {
		c.Pools = slices.DeleteFunc(c.Pools, func(p spec.Pool) bool { return p.Name == name })
	}
}

func edited(c spec.Cluster, edits ...edit) spec.Cluster {
	c.Pools = slices.Clone(c.Pools)
	if c.Backups.S3 != nil {
		c.Backups.S3 = new(*c.Backups.S3)
	}
	for _, apply := range edits {
		apply(&c)
	}
	return c
}

func scale(pool string, n int) plan.Intent { return plan.Intent{Counts: map[string]int{pool: n}} }

func replace(nodes ...string) plan.Intent { return plan.Intent{Replace: nodes} }

// A world carries plans out as the Update workflow does, and fails the test on what Hetzner or etcd would not stand.
type world struct {
	*testing.T
	state.Record
	// down nodes are NotReady and cast no vote. Those that are gone have no server either.
	down, gone map[string]bool
	// volumes are local ones, by node. csiVolumes are Hetzner's.
	volumes    map[string][]string
	csiVolumes []string
	// services counts the load balancers that the cluster made for itself.
	services int
	// balancers has the location of each of the API's load balancers.
	balancers map[int64]string
	strays    []state.Node
	named     map[string]bool
	lastID    int64
	// failAt is the number of the server order that fails, counted from now. Zero means none.
	failAt int
}

// newWorld has the running cluster c, with the pools cp (three control planes), web (three nodes) and db (two).
func newWorld(t *testing.T, edits ...edit) *world {
	file, err := spec.Parse([]byte(`{name: c, kubernetes: {version: "1.35"}, pools: [
		{name: cp, role: control-plane, type: cx23, count: 3}, {name: web, type: cx23, count: 3}, {name: db, type: cx23, count: 2}]}`))
	require.NoError(t, err)
	w := &world{
		T: t, down: map[string]bool{}, gone: map[string]bool{}, volumes: map[string][]string{},
		balancers: map[int64]string{}, named: map[string]bool{},
	}
	w.Cluster.Spec = edited(file, edits...)
	w.Cluster.Secrets = secretsOf(w.Cluster.Spec)
	w.do(plan.Intent{})
	w.Founder.Founded = true
	return w
}

// file is the intent to apply the cluster's file with these edits.
func (w *world) file(edits ...edit) plan.Intent {
	file := edited(w.Cluster.Spec, edits...)
	text, err := json.Marshal(file)
	require.NoError(w, err)
	return plan.Intent{File: text, Secrets: secretsOf(file)}
}

// secretsOf has a value that looks sealed for each of the file's secrets.
func secretsOf(file spec.Cluster) map[string]secret.Sealed {
	values := map[string]secret.Sealed{}
	for key, reference := range file.Secrets() {
		values[key] = secret.Sealed(base64.StdEncoding.EncodeToString([]byte("age-encryption.org/" + reference.Env)))
	}
	return values
}

func (w *world) assess(intent plan.Intent) (state.Cluster, plan.Plan, error) {
	desired, err := plan.Desire(&w.Record, intent, now)
	if err != nil {
		return desired, plan.Plan{}, err
	}
	desired.Pins.Release = "v1.35.1"
	if w.balancers[desired.Infra.LoadBalancer.ID] == "" {
		desired.Infra.LoadBalancer = state.LoadBalancer{}
	}
	seen := plan.Seen{Nodes: map[string]plan.Condition{}, Members: w.members(), Strays: w.strays, Volumes: w.csiVolumes, Addons: addonsOf(desired)}
	for _, node := range w.Nodes {
		up := node.IsMember() && !w.down[node.Name]
		seen.Nodes[node.Name] = plan.Condition{Gone: w.gone[node.Name], Ready: up, Votes: up && node.IsControlPlane(), LocalVolumes: w.volumes[node.Name]}
	}
	if !w.hasQuorum() {
		seen.Unreachable = "no quorum"
	}
	p, err := plan.New(&w.Record, &desired, seen, intent)
	return desired, p, err
}

func addonsOf(c state.Cluster) state.Addons {
	if c.Spec.Addons.CSI.Enabled {
		return state.Addons{Names: []string{"ccm", "csi"}, Digest: "both"}
	}
	return state.Addons{Names: []string{"ccm"}, Digest: "one"}
}

func (w *world) plan(intent plan.Intent) plan.Plan {
	w.Helper()
	_, p, err := w.assess(intent)
	require.NoError(w, err)
	return p
}

// do plans and carries out a change.
func (w *world) do(intent plan.Intent) plan.Plan {
	w.Helper()
	desired, p, err := w.assess(intent)
	require.NoError(w, err)
	require.Empty(w, p.Blocked)
	w.carryOut(desired, p)
	return p
}

func (w *world) carryOut(desired state.Cluster, p plan.Plan) (finished bool) {
	before := w.Cluster
	w.Cluster = plan.WithLeavingPools(desired, &w.Record)
	w.prepare(p)
	if finished = !slices.ContainsFunc(p.Steps, func(s plan.Step) bool { return !w.take(s) }); finished {
		w.Cluster.Spec = desired.Spec
	} else {
		w.Cluster = plan.Settle(before, &w.Record)
	}
	w.failAt, w.Cluster.API = 0, plan.API(&w.Record)
	w.pruneTo(plan.Needed(&w.Record))
	return finished
}

func (w *world) prepare(p plan.Plan) {
	infra := &w.Cluster.Infra
	infra.NetworkID, infra.SSHKeyID = 1, 1
	infra.Firewalls = map[spec.Role]int64{spec.ControlPlane: 1, spec.Worker: 1}
	infra.PlacementGroups = map[string]int64{}
	for _, group := range plan.PlacementGroups(slices.Concat(w.Nodes, p.All().Arrivals())) {
		infra.PlacementGroups[group] = 1
	}
	if w.Cluster.LacksLoadBalancer() {
		infra.LoadBalancer.Location = w.Cluster.Spec.Location
		infra.LoadBalancer.ID, infra.LoadBalancer.Addresses = w.newMember()
		w.balancers[infra.LoadBalancer.ID] = w.Cluster.Spec.Location
	}
	for i, node := range w.Nodes {
		w.Nodes[i].Upkeep = w.Cluster.Upkeep(node)
	}
	if p.Addons {
		w.Cluster.Addons = addonsOf(w.Cluster)
	}
	w.followAPI()
}

func (w *world) pruneTo(infra state.Infra) {
	w.Cluster.Infra = infra
	maps.DeleteFunc(w.balancers, func(id int64, _ string) bool { return id != w.Cluster.Infra.LoadBalancer.ID })
}

func (w *world) followAPI() {
	w.Cluster.API = plan.API(&w.Record)
	for i := range w.Nodes {
		w.Nodes[i].APIAddress = w.Cluster.API.PrivateIPv4
	}
}

func (w *world) take(s plan.Step) bool {
	arrivals := s.Arrivals()
	if s.ChangesControlPlanes() {
		require.LessOrEqual(w, len(arrivals), 1, "control planes join one at a time")
	}
	if s.Order == plan.RemoveFirst {
		w.remove(s)
	}
	for _, node := range arrivals {
		if w.failAt--; w.failAt == 0 {
			w.Apply(state.Change{Removed: names(arrivals)}, now)
			return false
		}
		w.boot(node)
	}
	if s.Order == plan.BootFirst {
		w.remove(s)
	}
	for _, node := range arrivals {
		w.join(w.Node(node.Name))
	}
	if s.Order == plan.AddFirst {
		w.remove(s)
	}
	w.followAPI()
	infra := w.Cluster.Infra
	if infra.LoadBalancer = plan.Needed(&w.Record).LoadBalancer; s.ChangesControlPlanes() && infra.LoadBalancer != w.Cluster.Infra.LoadBalancer {
		w.pruneTo(infra)
	}
	return true
}

func (w *world) boot(node state.Node) {
	if w.Node(node.Name).Name == "" {
		require.False(w, w.named[node.Name], "the name %s is used twice", node.Name)
		w.named[node.Name] = true
	}
	if node.ServerID == 0 {
		neighbours := w.Select(func(n state.Node) bool { return n.PlacementGroup == node.PlacementGroup && w.hasServer(n) })
		require.Less(w, len(neighbours), 10, "placement group %s is full", node.PlacementGroup)
		node.ServerID, node.Addresses = w.newMember()
	}
	node.Phase, node.Offer = state.Prepared, cmp.Or(node.Offer, node.Recipe.Offer)
	w.Apply(state.Change{Nodes: []state.Node{node}}, now)
}

func (w *world) join(node state.Node) {
	if node.IsControlPlane() {
		require.False(w, slices.ContainsFunc(w.Nodes, w.missesVote), "%s joins etcd while a member is down", node.Name)
	}
	node.Phase, node.Upkeep = state.Ready, w.Cluster.Upkeep(node)
	w.Apply(state.Change{Nodes: []state.Node{node}}, now)
}

func (w *world) remove(s plan.Step) {
	for _, m := range s.Departures() {
		w.strays = slices.DeleteFunc(slices.Clone(w.strays), func(n state.Node) bool { return n.Name == m.Remove.Name })
		w.Apply(state.Change{Removed: []string{m.Remove.Name}}, now)
		require.True(w, w.hasQuorum(), "etcd has no quorum without %s", m.Remove.Name)
	}
}

func (w *world) newMember() (int64, state.Addresses) {
	require.Less(w, w.members(), spec.MaxNetworkMembers, "the network is full")
	w.lastID++
	return w.lastID, state.Addresses{PublicIPv4: fmt.Sprint("public-", w.lastID), PrivateIPv4: fmt.Sprint("private-", w.lastID)}
}

func (w *world) members() int {
	return len(w.Select(w.hasServer)) + len(w.strays) + len(w.balancers) + w.services
}

func (w *world) hasServer(n state.Node) bool { return n.ServerID != 0 && !w.gone[n.Name] }

func (w *world) missesVote(n state.Node) bool { return n.ServesAPI() && w.down[n.Name] }

func (w *world) hasQuorum() bool {
	return 2*len(w.Select(w.missesVote)) < len(w.Select(state.Node.ServesAPI))
}

func (w *world) destroy(name string) { w.down[name], w.gone[name] = true, true }

func (w *world) change(name string, change func(*state.Node)) {
	node := w.Node(name)
	change(&node)
	w.Apply(state.Change{Nodes: []state.Node{node}}, now)
}

func (w *world) addStray(name string, role spec.Role) {
	stray := state.Node{Name: name, Role: role, Phase: state.Ready}
	stray.ServerID, stray.Addresses = w.newMember()
	w.strays = append(w.strays, stray)
}

func (w *world) fillNetwork() { w.services += spec.MaxNetworkMembers - w.members() }

func names(nodes []state.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

// steps writes each step as its nodes come (+) and go (-). A ~ is a node that goes when the new one has booted.
func steps(p plan.Plan) (written []string) {
	for _, s := range p.Steps {
		var in, out string
		for _, m := range s.Moves {
			if m.Adds() {
				in += " +" + m.Add.Name[len("c-"):]
			}
			if m.Removes() && s.Order == plan.BootFirst && len(s.Arrivals()) > 0 {
				out += " ~" + m.Remove.Name[len("c-"):]
			} else if m.Removes() {
				out += " -" + m.Remove.Name[len("c-"):]
			}
		}
		if s.Order == plan.RemoveFirst {
			in, out = out, in
		}
		written = append(written, (in + out)[1:])
	}
	return written
}
