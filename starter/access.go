package starter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauth "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/kubeconfig"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

const (
	adminUser = "slipway-admin"
	// credentialLifetime is short because Kubernetes cannot revoke a certificate.
	credentialLifetime = time.Hour
)

// kubeconfigEntry has no user yet.
func (a *app) kubeconfigEntry(record *state.Record) (kubeconfig.Entry, error) {
	c := record.Cluster
	if !record.Founder.Founded {
		return kubeconfig.Entry{}, fmt.Errorf("cluster %s has no API yet. `slipway status %[1]s` shows how far it is", c.Spec.Name)
	}
	key, err := a.key()
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	entry := kubeconfig.Entry{Name: c.Spec.Name, ID: c.ID, Server: workflows.Endpoint(c), ServerCA: c.Keys.ServerCA}
	entry.Proxy, err = key.Open(c.Settings.Proxy)
	return entry, err
}

// renewingEntry gets its certificates from a local copy of the record.
func (a *app) renewingEntry(record *state.Record) (kubeconfig.Entry, error) {
	entry, err := a.kubeconfigEntry(record)
	if err != nil {
		return entry, err
	}
	self, err := os.Executable()
	if err != nil {
		return entry, err
	}
	entry.User = kubeconfig.Plugin(self, a.home, entry.ID)
	return entry, a.keepLocalCopy(record)
}

// offerAccess merges the cluster into the kubeconfig and says what to type next.
// The cluster runs whether or not that works, so a failure is only a warning.
func (a *app) offerAccess(ctx context.Context, c cluster) []string {
	merged, err := a.merge(ctx, c)
	if err != nil {
		a.note("Warning: your kubeconfig is unchanged: %v\n`slipway kubeconfig %s --merge` tries again.", err, c.name)
		return nil
	}
	return []string{"It is in " + merged.Path + ". Try:", "  kubectl --context " + merged.Context + " get nodes"}
}

func (a *app) merge(ctx context.Context, c cluster) (kubeconfig.Merged, error) {
	memory, err := c.memory(ctx)
	if err != nil {
		return kubeconfig.Merged{}, err
	}
	entry, err := a.renewingEntry(&memory.Record)
	if err != nil {
		return kubeconfig.Merged{}, err
	}
	return kubeconfig.Merge(ctx, entry)
}

func (a *app) withdrawAccess(ctx context.Context, id string) {
	err := os.Remove(a.localCopyPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err := errors.Join(err, kubeconfig.Remove(ctx, id)); err != nil {
		a.note("Warning: the cluster's kubeconfig entry is still there: %v", err)
	}
}

func (a *app) credentialCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "credential ID",
		Short:  "Print a short-lived certificate, as kubectl's exec plugin",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(_ *cobra.Command, args []string) error { return a.printCredential(args[0]) },
	}
}

func (a *app) printCredential(id string) error {
	local, err := readLocalCopy(a.localCopyPath(id))
	if err != nil {
		return fmt.Errorf("no keys for this cluster here: %w. If it still exists, run `slipway kubeconfig NAME --merge`", err)
	}
	// kubectl runs in any shell, so its TEMPORAL_ settings say nothing about this cluster.
	key, err := environment.Key(a.home)
	if err != nil {
		return err
	}
	admin, expiry, err := state.IssueAdmin(key, local.Cluster.Keys.ClientCA, adminUser, credentialLifetime)
	if err != nil {
		return err
	}
	return printJSON(a.Out, clientauth.ExecCredential{
		APIVersion: clientauth.SchemeGroupVersion.String(), Kind: "ExecCredential",
		Status: &clientauth.ExecCredentialStatus{
			ClientCertificateData: admin.Public, ClientKeyData: admin.Private,
			// kubectl renews at this time, which must come before the server's clock says so.
			ExpirationTimestamp: &metav1.Time{Time: expiry.Add(-credentialLifetime / 10)},
		},
	})
}
