package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/internal/kubeconfig"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

const (
	// colleagueGroup has no rights of its own. A colleague's all come from one binding, which can be removed.
	colleagueGroup    = "slipway:colleagues"
	colleagueLifetime = 30 * 24 * time.Hour
)

type kubeconfigFlags struct {
	expires       spec.Duration
	user, role    string
	merge, revoke bool
}

// connection is a kubeconfig for programs, such as Terraform's providers. Certificates and keys are in PEM.
type connection struct {
	Host          string    `json:"host"`
	TLSServerName string    `json:"tlsServerName"`
	Proxy         string    `json:"proxy,omitempty"`
	CA            string    `json:"ca"`
	Certificate   string    `json:"certificate"`
	Key           string    `json:"key"`
	ExpiresAt     time.Time `json:"expiresAt"`
}

func (a *app) kubeconfigCommand() *cobra.Command {
	var flags kubeconfigFlags
	cmd := &cobra.Command{
		Use:   "kubeconfig NAME",
		Short: "Print a kubeconfig for a cluster, for you or a colleague",
		Long: `Print a kubeconfig for a cluster. kubectl gets a one-hour certificate for it by running slipway.
With --expires it holds an administrator's certificate instead, works on any machine, and cannot be revoked.
With --user and --role it is a colleague's, for 30 days unless --expires says otherwise. It replaces that user's last one,
and --revoke takes it away. With -o json the result is the host, CA, certificate, key and expiry.`,
		Example: `  slipway kubeconfig prod --merge
  slipway kubeconfig prod --expires 8h > prod.kubeconfig
  slipway kubeconfig prod --user alice --role view > alice.kubeconfig
  slipway kubeconfig prod --user alice --revoke`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// An empty variable after --user must not yield an administrator's file.
			if forUser := cmd.Flags().Changed("user") || cmd.Flags().Changed("role") || flags.revoke; forUser && (flags.user == "" || flags.role == "" && !flags.revoke) {
				return badInput{errors.New("--user needs a name, and either --role, such as view, edit or cluster-admin, or --revoke")}
			}
			return a.kubeconfig(cmd.Context(), args[0], flags)
		},
	}
	cmd.Flags().Func("expires", "make a standalone file that is valid for this `time`, such as 8h or 30d", func(text string) error { return flags.expires.UnmarshalText([]byte(text)) })
	cmd.Flags().StringVar(&flags.user, "user", "", "the colleague whom it is for")
	cmd.Flags().StringVar(&flags.role, "role", "", "the colleague's ClusterRole, in every namespace")
	cmd.Flags().BoolVar(&flags.revoke, "revoke", false, "take the colleague's access away")
	cmd.Flags().BoolVar(&flags.merge, "merge", false, "add the entry to your kubeconfig instead of printing it")
	cmd.MarkFlagsMutuallyExclusive("expires", "merge", "revoke")
	cmd.MarkFlagsMutuallyExclusive("user", "merge")
	cmd.MarkFlagsMutuallyExclusive("role", "revoke")
	return cmd
}

func (a *app) kubeconfig(ctx context.Context, name string, flags kubeconfigFlags) error {
	c, record, err := a.openRecord(ctx, name)
	switch {
	case err != nil:
		return err
	case flags.revoke:
		return a.revoke(ctx, c, record, flags.user)
	case flags.merge:
		merged, err := a.merge(ctx, c)
		if err != nil {
			return err
		}
		return report(a, merged, func(p *page) { p.line("Context %s is in %s.", merged.Context, merged.Path) })
	case flags.user != "" || flags.expires > 0 || a.output == jsonFormat:
		return a.printStandalone(ctx, c, &record, flags)
	}
	entry, err := a.renewingEntry(&record)
	if err != nil {
		return err
	}
	return a.printEntry(entry)
}

func (a *app) printEntry(entry kubeconfig.Entry) error {
	text, err := entry.File()
	if err == nil {
		_, err = a.Out.Write(text)
	}
	return err
}

func (a *app) printStandalone(ctx context.Context, c cluster, record *state.Record, flags kubeconfigFlags) error {
	entry, err := a.kubeconfigEntry(record)
	if err != nil {
		return err
	}
	pair, expiry, err := a.issue(ctx, c, record.Cluster.Keys, flags)
	if err != nil {
		return err
	}
	if a.output == jsonFormat {
		return printJSON(a.Out, connection{entry.Server, state.APIName, entry.Proxy, entry.ServerCA, pair.Public, pair.Private, expiry})
	}
	entry.User = &api.AuthInfo{ClientCertificateData: []byte(pair.Public), ClientKeyData: []byte(pair.Private)}
	return a.printEntry(entry)
}

// issue signs here, so the private key is in no workflow's history.
func (a *app) issue(ctx context.Context, c cluster, keys state.Keys, flags kubeconfigFlags) (secret.Pair, time.Time, error) {
	key, err := a.key()
	if err != nil {
		return secret.Pair{}, time.Time{}, err
	}
	if flags.user == "" {
		return state.IssueAdmin(key, keys.ClientCA, adminUser, cmp.Or(time.Duration(flags.expires), credentialLifetime))
	}
	grant := state.Grant{Role: flags.role, Serial: secret.Random(8)}
	pair, expiry, err := state.Issue(key, keys.ClientCA, grant.Subject(flags.user), colleagueGroup, cmp.Or(time.Duration(flags.expires), colleagueLifetime))
	if grant.ExpiresAt = expiry; err == nil {
		err = a.carryOut(ctx, c, workflows.AccessRequest, workflows.AccessChange{User: flags.user, Grant: &grant})
	}
	return pair, expiry, err
}

func (a *app) revoke(ctx context.Context, c cluster, record state.Record, user string) error {
	if _, has := record.Cluster.Grants[user]; !has {
		return fmt.Errorf("no user %q has access to %s. `slipway status %[2]s` lists those who have", user, c.name)
	}
	change := workflows.AccessChange{User: user}
	if err := a.carryOut(ctx, c, workflows.AccessRequest, change); err != nil {
		return err
	}
	return report(a, change, func(p *page) { p.line("%s no longer has access to %s.", user, c.name) })
}
