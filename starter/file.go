package starter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/environment"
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
		Short: "Print the input of a cluster's workflow, with its token sealed",
		Example: `  slipway seal -f cluster.yaml > input.json
  temporal workflow start --task-queue slipway --type Cluster --workflow-id cluster-NAME --input-file input.json --fail-existing`,
		Args: cobra.NoArgs,
	}
	path := requiredFileFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		desired, err := a.readFile(*path)
		if err != nil {
			return err
		}
		settings, err := a.settings()
		if err != nil {
			return err
		}
		in, err := newInput(desired, settings)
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

func newInput(desired spec.Cluster, settings state.Settings) (workflows.Input, error) {
	file, err := json.Marshal(desired)
	return workflows.Input{File: file, Envelope: workflows.Envelope{Settings: settings}}, err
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
