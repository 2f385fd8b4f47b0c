package workflows

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// expectsFile reports whether the pools and nodes on record may be others by the time a new request's turn comes.
func (c *cluster) expectsFile() bool {
	isApply := func(r Request) bool { return r.Kind == ApplyOperation }
	return c.Record.Cluster.ID == "" || c.Active != nil && isApply(*c.Active) || slices.ContainsFunc(c.Queue, isApply)
}

func (c *cluster) scaleRequest(s Scaling) (Request, error) {
	if s.Pool == "" || len(s.Pool) > maxNameLength || s.Count == nil {
		return Request{}, errors.New(`name a pool and a count, as in {"pool": "web", "count": 5}`)
	}
	count := *s.Count
	r := Request{
		Summary: fmt.Sprintf("%s to %d", s.Pool, count), Kind: ScaleOperation, Subject: s.Pool,
		Intent: plan.Intent{Counts: map[string]int{s.Pool: count}, Consent: plan.Consent{Force: s.Force}},
	}
	if count < 0 || count > spec.MaxNetworkMembers {
		return r, fmt.Errorf("the count of pool %q must be from 0 to %d, not %d", s.Pool, spec.MaxNetworkMembers, count)
	}
	if c.expectsFile() {
		return r, nil
	}
	file := c.Record.Cluster.Spec
	pool, exists := file.Pool(s.Pool)
	controlPlanes := file.Count(spec.ControlPlane) - pool.Count + count
	switch limits := pool.Autoscale; {
	case !exists:
		return r, fmt.Errorf("there is no pool %q: `slipway status` lists them, and `slipway apply` adds one", s.Pool)
	case pool.Role == spec.ControlPlane && controlPlanes%2 == 0:
		return r, fmt.Errorf("that would make %d control planes, and etcd needs an odd number", controlPlanes)
	case limits != nil && (count < limits.Min || count > limits.Max):
		return r, fmt.Errorf("pool %s autoscales from %d to %d nodes: change that with `slipway apply`", s.Pool, limits.Min, limits.Max)
	}
	return r, nil
}

func (c *cluster) replaceRequest(r Replacement) (Request, error) {
	if r.Node == "" || c.Record.Node(r.Node).Name == "" {
		return Request{}, fmt.Errorf("there is no node %.64q: `slipway status` lists them", r.Node)
	}
	intent := plan.Intent{Replace: []string{r.Node}, Force: r.Force}
	return Request{Summary: r.Node, Kind: ReplaceOperation, Subject: r.Node, Intent: intent}, nil
}

func applyRequest(in Input) (Request, error) {
	switch {
	case in.File == nil:
		return Request{}, errors.New("send the cluster file as JSON; `slipway validate -o json` prints it")
	case len(in.File) > spec.MaxSize || len(fmt.Sprint(in.Envelope.Secrets)) > spec.MaxSize:
		return Request{}, fmt.Errorf("the file is larger than %d bytes", spec.MaxSize)
	}
	return Request{Kind: ApplyOperation, Intent: plan.Intent{File: in.File, Secrets: in.Envelope.Secrets, Consent: in.Envelope.Consent}}, nil
}

func tokenRequest(swap TokenSwap) (Request, error) {
	if !swap.Token.IsSealed() || len(swap.Token) > maxTokenSize {
		return Request{}, errors.New("the token is not sealed: use `slipway token`, and revoke any token that was sent in clear")
	}
	return Request{Kind: TokenOperation, Token: swap.Token}, nil
}

func forgetRequest(f Forgetting) (r Request, err error) {
	if f.Token != "" {
		r, err = tokenRequest(TokenSwap(f))
	}
	r.Kind = ForgetOperation
	return r, err
}

// scheduledSummary tells a window's upgrade from one that a person asked for. Neither takes the other's place in the queue.
const scheduledSummary = "scheduled"

func (c *cluster) upgradeRequest(u Upgrading) (Request, error) {
	r := Request{Summary: u.To, Kind: UpgradeOperation, Upgrading: u}
	switch {
	case len(u.To) > maxNameLength || len(u.Window.Run) > maxTokenSize:
		return Request{}, errors.New(`name a version, as in {"to": "1.36"}, or send {}`)
	case u.Window == Window{}:
		return r, nil
	case u.Window.ID != c.Record.Cluster.ID:
		return Request{}, errors.New("the window is that of an earlier cluster of this name")
	}
	r.Subject, r.Summary = scheduledSummary, scheduledSummary
	return r, nil
}

// plainRequest is for a request that has no payload.
func plainRequest(kind OperationKind) func(struct{}) (Request, error) {
	return func(struct{}) (Request, error) { return Request{Kind: kind}, nil }
}

func restoreRequest(r Restoration) (Request, error) {
	if r.Backup == "" || len(r.Backup) > 2*maxNameLength {
		return Request{}, errors.New(`name a backup, as in {"backup": "<a name from slipway backups>"}`)
	}
	return Request{Summary: r.Backup, Kind: RestoreOperation}, nil
}

// accessName fits a user and a role, and is safe in the name of a binding.
var accessName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9@:._+-]{0,99}$`)

func accessRequest(change AccessChange) (Request, error) {
	isBad := func(name string) bool { return !accessName.MatchString(name) } //workflowcheck:ignore
	if g := change.Grant; isBad(change.User) || g != nil && (isBad(g.Role) || isBad(g.Serial)) {
		return Request{}, errors.New("a user or role has up to 100 letters, digits and signs of @:._+-")
	}
	return Request{Summary: change.User, Kind: AccessOperation, Subject: change.User, Access: change}, nil
}

func (c *cluster) renameRequest(r Renaming) (Request, error) {
	if r.Name == "" || len(r.Name) > maxNameLength || r.Name == c.Record.Cluster.Spec.Name {
		return Request{}, errors.New(`give another name, as in {"name": "prod"}`)
	}
	return Request{Summary: r.Name, Kind: RenameOperation}, nil
}
