package activities

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/backup"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// scriptAttempts is how often a script may fail on one server before the server is blamed.
const scriptAttempts = 3

// These jobs run once in a node's life, and again after a restore has wiped it.
const prepareJob, startJob = "prepare", "start"

// FirstLogin waits for the node to boot and replaces the host key that stood in user_data.
// It returns the name of the private interface.
func (a *Activities) FirstLogin(ctx context.Context, in OnNode) (private string, err error) {
	login, err := a.login(ctx, in)
	if err != nil {
		return "", err
	}
	// An earlier attempt may or may not have swapped the keys. Every later step takes only the lasting one.
	login.AllowFirstHostKey()
	err = onHost(ctx, login.Target, func(host *remote.Host) error {
		if err := host.Job(ctx, "first-boot", script.Join(login.OS.AwaitFirstBoot(), nodeos.ReplaceHostKey(login.OS, login.LastingHostKey))); err != nil {
			return err
		}
		private, err = awaitInterface(ctx, host, in.Node.PrivateIPv4, login.Timing)
		return err
	})
	return private, err
}

// awaitInterface polls, since the private interface can get its address after sshd has started.
func awaitInterface(ctx context.Context, host *remote.Host, address string, t timing.Timing) (name string, err error) {
	deadline := timing.Poll(ctx, t.NodePoll, t.Boot, func() error {
		if name, err = host.Query(ctx, nodeos.FindInterface(address)); err == nil && name == "" {
			return fmt.Errorf("no interface has the private address %s", address)
		}
		return nil
	})
	if deadline != nil {
		return "", fault.BadNodef("Check that the image runs DHCP on every network interface.", "%w", deadline)
	}
	return name, err
}

// PrepareNode installs the distribution without starting it.
func (a *Activities) PrepareNode(ctx context.Context, in OnNode) error {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return err
	}
	login, err := a.login(ctx, in)
	if err != nil {
		return err
	}
	setup := d.Setup(in.Node, in.Cluster.Pins.Files[in.Cluster.Machine(in.Node).Arch])
	return onHost(ctx, login.Target, func(host *remote.Host) error { return host.Job(ctx, prepareJob, nodeos.Prepare(login.OS, setup)) })
}

// Admission lets a node into its cluster.
type Admission struct {
	OnNode
	Marks state.Marks `json:"marks"`
	// Via is a control plane that is in the cluster. For the founder it is the node itself.
	Via state.Node `json:"via"`
	// Restore has the founder start from the snapshot that was staged on it.
	Restore bool `json:"restore,omitempty"`
}

func (in Admission) founds() bool { return in.Via.Name == in.Node.Name }

// StartNode gives the node its secrets, and founds or joins the cluster.
func (a *Activities) StartNode(ctx context.Context, in Admission) error {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return err
	}
	member := distro.Member{Cluster: in.Cluster, Node: in.Node, Taints: in.Marks.Taints, Via: in.Via.PrivateIPv4}
	if in.founds() {
		member.Via = ""
	}
	if in.Restore {
		member.Snapshot = backup.Staged
	}
	start, err := d.Start(member, &secret.Opener{Key: a.key})
	if err != nil {
		return err
	}
	upkeep, err := a.upkeep(in.OnNode)
	if err != nil {
		return err
	}
	login, err := a.login(ctx, in.OnNode)
	if err != nil {
		return err
	}
	return onHost(ctx, login.Target, func(host *remote.Host) error {
		return host.Job(ctx, startJob, script.Join(nodeos.SetHostAddress(state.APIName, in.Node.APIAddress), upkeep, start))
	})
}

// PointAtAPI makes the API's name resolve to the node's APIAddress.
func (a *Activities) PointAtAPI(ctx context.Context, in OnNode) error {
	_, err := a.query(ctx, in, nodeos.SetHostAddress(state.APIName, in.Node.APIAddress))
	return err
}

// query runs a short script on a node that should be up.
func (a *Activities) query(ctx context.Context, in OnNode, s script.Script) (string, error) {
	login, err := a.login(ctx, in)
	if err != nil {
		return "", err
	}
	host, err := remote.Dial(ctx, login.Target)
	if err != nil {
		return "", err
	}
	defer host.Close()
	return host.Query(ctx, s)
}

// askEach runs a short script on each node. It returns the answers by node, and one failure if there was any.
func (a *Activities) askEach(ctx context.Context, c state.Cluster, nodes []state.Node, question func(state.Node) script.Script) (map[string]string, error) {
	answers := map[string]string{}
	var mu sync.Mutex
	questions := limited()
	for _, node := range nodes {
		questions.Go(func() error {
			answer, err := a.query(ctx, OnNode{c, node}, question(node))
			if err != nil {
				return fmt.Errorf("%s: %w", node.Name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			answers[node.Name] = answer
			return nil
		})
	}
	return answers, questions.Wait()
}

// Task is work on a node of a living cluster.
type Task struct {
	OnNode
	// Operation is the ID of the operation's run. It makes the work happen once in that.
	Operation string `json:"operation"`
}

// work runs a job on a node that should be up. One that keeps failing is the node's to explain.
func (a *Activities) work(ctx context.Context, in Task, name string, s script.Script) error {
	login, err := a.login(ctx, in.OnNode)
	if err != nil {
		return err
	}
	host, err := remote.Dial(ctx, login.Target)
	if err != nil {
		return err
	}
	defer host.Close()
	return blameScript(ctx, host.Job(ctx, name+"-"+in.Operation, s), lookAdvice)
}

const lookAdvice = "Read the output above, and look closer with `slipway ssh`."

// onHost logs in, waiting for a boot if need be, and sorts out who is to blame if work fails.
func onHost(ctx context.Context, target remote.Target, work func(*remote.Host) error) error {
	host, err := remote.Await(ctx, target)
	if err != nil {
		return fault.BadNodef("Check that this machine can reach port 22 of Hetzner servers, and that the image boots there.", "SSH: %w", err)
	}
	defer host.Close()
	return blameScript(ctx, work(host), inspectAdvice)
}

func blameScript(ctx context.Context, err error, advice string) error {
	exit, scriptFailed := errors.AsType[*remote.ExitError](err)
	switch {
	case scriptFailed && exit.Status == script.ExitChecksum:
		return fault.Permanentf("Nothing of it was run. Check the hash in the cluster file or the catalog, and the site that serves the file.", "a download is not the published one: %s", exit.Output)
	case scriptFailed && activity.GetInfo(ctx).Attempt >= scriptAttempts:
		return fault.BadNodef(advice, "%w", err)
	}
	return err
}

const inspectAdvice = "Read the output above. To keep the servers for a closer look, create with --keep-on-failure."
