package starter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

func fileFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("file", "f", "", "the cluster file, in YAML or JSON; - reads standard input")
}

func requiredFileFlag(cmd *cobra.Command) *string {
	path := fileFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
	return path
}

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate -f FILE",
		Short:   "Check a cluster file, offline",
		Long:    "Check a cluster file, offline. With -o json, print it with its defaults filled in.",
		Example: "  slipway validate -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	path := requiredFileFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		desired, err := a.readFile(*path)
		if err != nil {
			return err
		}
		return report(a, desired, func(p *page) { p.line("%s is valid: %s.", *path, describe(desired)) })
	}
	return cmd
}

func (a *app) sealCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "seal -f FILE",
		Short: "Print the input of a cluster's workflow, with its token and secrets sealed",
		Example: `  slipway seal -f cluster.yaml > input.json
  temporal workflow start --task-queue slipway --type Cluster --workflow-id cluster-NAME --input-file input.json --fail-existing`,
		Args: cobra.NoArgs,
	}
	path := requiredFileFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		desired, err := a.loadFile(*path)
		if err != nil {
			return err
		}
		settings, err := a.settings()
		if err != nil {
			return err
		}
		in, err := desired.input(settings)
		if err != nil {
			return err
		}
		return printJSON(a.Out, in)
	}
	return cmd
}

func (a *app) readFile(path string) (spec.Cluster, error) {
	source := a.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return spec.Cluster{}, badInput{err}
		}
		defer file.Close()
		source = file
	}
	// One byte too many is enough for Parse to refuse it.
	text, err := io.ReadAll(io.LimitReader(source, spec.MaxSize+1))
	if err != nil {
		return spec.Cluster{}, badInput{err}
	}
	desired, err := spec.Parse(text)
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		lines := []string{fmt.Sprintf("%s has %s:", path, count(len(problems), "problem"))}
		for _, problem := range problems {
			lines = append(lines, path+":"+spec.Problems{problem}.Error())
		}
		return spec.Cluster{}, badInput{errors.New(strings.Join(lines, "\n"))}
	}
	return desired, err
}

// settings are this shell's token, endpoint, catalog and proxy.
func (a *app) settings() (state.Settings, error) {
	key, err := a.key()
	if err != nil {
		return state.Settings{}, err
	}
	settings, err := environment.Settings(key)
	if err != nil {
		return state.Settings{}, badInput{err}
	}
	return settings, nil
}

// clusterFile is a cluster file with the values of its secrets, sealed.
type clusterFile struct {
	spec.Cluster
	secrets map[string]secret.Sealed
}

func (a *app) loadFile(path string) (clusterFile, error) {
	desired, err := a.readFile(path)
	file, references := clusterFile{desired, map[string]secret.Sealed{}}, desired.Secrets()
	if err != nil || len(references) == 0 {
		return file, err
	}
	key, err := a.key()
	if err != nil {
		return file, err
	}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(references)) {
		value, err := environment.Secret(references[name], filepath.Dir(path))
		if file.secrets[name] = key.Seal(value); err != nil {
			problems = append(problems, fmt.Errorf("%s: %s: %w", path, name, err))
		}
	}
	if len(problems) > 0 {
		return file, badInput{errors.Join(problems...)}
	}
	return file, nil
}

func (f clusterFile) input(settings state.Settings) (workflows.Input, error) {
	file, err := json.Marshal(f.Cluster)
	return workflows.Input{File: file, Envelope: workflows.Envelope{Settings: settings, Secrets: f.secrets}}, err
}

func describe(c spec.Cluster) string {
	return fmt.Sprintf("%s in %s, with %s and %s", c.Kubernetes.Distribution, c.Location,
		count(c.Count(spec.ControlPlane), "control plane"), count(c.Count(spec.Worker), "worker"))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
