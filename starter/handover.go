package starter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.temporal.io/api/enums/v1"
	"golang.org/x/term"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/handover"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

const passphraseVariable = "SLIPWAY_PASSPHRASE"

func (a *app) stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "state",
		Short:   "Move a cluster's record to another engine",
		Example: "  slipway state export prod > prod.age",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	withArgument := func(cmd *cobra.Command, run func(context.Context, string) error) *cobra.Command {
		cmd.Args, cmd.RunE = cobra.ExactArgs(1), func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args[0]) }
		return cmd
	}
	cmd.AddCommand(
		withArgument(&cobra.Command{
			Use:   "export NAME",
			Short: "Print a cluster's record and keys, encrypted with a passphrase",
			Long: `Print a cluster's record and keys, without its Hetzner token, encrypted with a passphrase that you type or put in ` + passphraseVariable + `.
This engine stays in charge until another imports the file.`,
			Example: "  slipway state export prod > prod.age",
		}, a.exportState),
		withArgument(&cobra.Command{
			Use:   "import FILE",
			Short: "Take charge of the cluster in an export",
			Long: `Take charge of the cluster in an export, or in the state.age beside its backups in S3. The engine that had it stands down.
The cluster and its controllers use this shell's Hetzner token from then on.`,
			Example: "  slipway state import prod.age",
		}, a.importState),
		withArgument(&cobra.Command{
			Use:     "forget NAME",
			Short:   "Drop the record of a cluster that another engine has taken charge of",
			Example: "  slipway state forget prod",
		}, a.forgetState))
	return cmd
}

func (a *app) exportState(ctx context.Context, name string) error {
	c, err := a.open(ctx, name)
	if err != nil {
		return err
	}
	memory, err := c.memory(ctx)
	if err != nil {
		return err
	}
	if memory.Record.Phase != state.Running || memory.Active != nil || !memory.Record.Cluster.Charge.Contestable {
		return fmt.Errorf("cluster %s is not at rest, so its record would be out of date at once. `slipway watch %[1]s` waits for that", name)
	}
	key, err := a.key()
	if err != nil {
		return err
	}
	passphrase, err := a.passphrase("New passphrase: ", "The same again: ")
	if err != nil {
		return err
	}
	export, err := handover.Export(key, memory.Record, passphrase)
	if err == nil {
		_, err = a.Out.Write(export)
	}
	return err
}

// passphrase asks once for each prompt, unless the variable is set.
func (a *app) passphrase(prompts ...string) (string, error) {
	fd, interactive := terminal(a.In)
	if !interactive || os.Getenv(passphraseVariable) != "" {
		passphrase, err := environment.Secret(spec.Secret{Env: passphraseVariable}, "")
		if err != nil {
			return "", badInput{err}
		}
		return passphrase, nil
	}
	var answers []string
	for _, prompt := range prompts {
		_, _ = io.WriteString(a.Err, prompt)
		typed, err := term.ReadPassword(fd)
		if a.note(""); err != nil {
			return "", err
		}
		answers = append(answers, strings.TrimSpace(string(typed)))
	}
	if answers[0] == "" || len(slices.Compact(answers)) > 1 {
		return "", badInput{errors.New("the passphrase is empty, or was not typed the same both times")}
	}
	return answers[0], nil
}

func (a *app) importState(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return badInput{err}
	}
	defer file.Close()
	key, err := a.key()
	if err != nil {
		return err
	}
	passphrase, err := a.passphrase("Passphrase: ")
	if err != nil {
		return err
	}
	record, err := handover.Import(key, file, passphrase)
	if err != nil {
		return badInput{fmt.Errorf("%s: %w", path, err)}
	}
	found, err := a.inProject(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(found, func(f cloud.Found) bool { return f.ID == record.Cluster.ID && !f.OnlyVolumes() })
	if i < 0 {
		return fmt.Errorf("the project of this shell's token has no cluster %s with the ID %s. It was deleted, or the token is another project's", record.Cluster.Spec.Name, record.Cluster.ID)
	}
	former, err := a.formerRecord(ctx, found[i])
	if err != nil {
		return err
	}
	return a.takeOver(ctx, found[i], record, former)
}

// formerRecord returns the record of the cluster that this engine has, if any, and refuses a name that is taken.
func (a *app) formerRecord(ctx context.Context, arriving cloud.Found) (*state.Record, error) {
	recorded, err := a.recorded(ctx)
	if err != nil {
		return nil, err
	}
	var former *state.Record
	for _, s := range recorded {
		if s.ID == arriving.ID {
			memory, err := a.cluster(s.Name).memory(ctx)
			if err != nil {
				return nil, err
			}
			former = &memory.Record
		} else if s.Name == arriving.Name {
			return nil, fmt.Errorf("the name is taken: there is another cluster %s here. `slipway rename` gives that a new one", s.Name)
		}
	}
	return former, nil
}

func newCharge() state.Charge { return state.Charge{Term: secret.Random(8), Contestable: true} }

// takeOver puts a record in the place of the former one, which this engine has kept since it stood down.
func (a *app) takeOver(ctx context.Context, found cloud.Found, record state.Record, former *state.Record) (err error) {
	// It may have been renamed since.
	record.Cluster.Spec.Name, record.Cluster.Charge = found.Name, newCharge()
	if record.Cluster.Settings, err = a.settings(); err != nil {
		return err
	}
	if former != nil {
		name := former.Cluster.Spec.Name
		if err := a.carryOut(ctx, a.cluster(name), workflows.ForgetRequest, workflows.Forgetting{Token: record.Cluster.Settings.Token}); err != nil {
			return fmt.Errorf("cluster %s is on record here already: %w", name, err)
		}
		_ = a.temporal.GetWorkflow(ctx, workflows.WorkflowID(name), "").Get(ctx, nil)
	}
	c := a.cluster(found.Name)
	if err := c.start(ctx, workflows.Arrival(record), enums.WORKFLOW_ID_CONFLICT_POLICY_FAIL); err != nil {
		return err
	}
	return a.followTo(ctx, c, firstEnds)
}

func (a *app) forgetState(ctx context.Context, name string) error {
	c, record, err := a.openRecord(ctx, name)
	if err != nil {
		return err
	}
	// The shell needs a token only if the cluster's own has been revoked.
	settings, _ := a.settings()
	if err := a.submit(ctx, c, false, workflows.ForgetRequest, workflows.Forgetting{Token: settings.Token}); err != nil {
		return err
	}
	a.withdrawAccess(ctx, record.Cluster.ID)
	return nil
}

func (a *app) renameCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rename NAME NEW",
		Short:   "Give a cluster another name",
		Long:    "Give a cluster another name, in slipway, its labels and your kubeconfig. Servers keep their names. Change the name in its file too.",
		Example: "  slipway rename staging prod",
		Args:    cobra.ExactArgs(2),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.rename(cmd.Context(), args[0], args[1]) },
	}
}

func (a *app) rename(ctx context.Context, name, newName string) error {
	renamed, taken, err := a.find(ctx, newName)
	if taken {
		return fmt.Errorf("the name is taken: there is a cluster %s. Choose another", newName)
	} else if err != nil && !errors.Is(err, errNoCluster) {
		return err
	}
	c, record, err := a.openRecord(ctx, name)
	if err != nil {
		return err
	}
	if err := a.carryOut(ctx, c, workflows.RenameRequest, workflows.Renaming{Name: newName}); err != nil {
		return err
	}
	a.withdrawAccess(ctx, record.Cluster.ID)
	return a.followTo(ctx, renamed, firstEnds)
}
