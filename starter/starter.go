// Package starter is the command line. It changes Hetzner and nodes only through workflows.
package starter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"golang.org/x/term"

	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/secret"
)

// Streams are a command's standard streams. Results go to Out and progress to Err.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// The exit statuses.
const (
	exitDone     = 0
	exitFailed   = 1
	exitBadInput = 2
)

// badInput is an error in what the user typed or wrote.
type badInput struct{ error }

// exitStatus is that of a remote command, which has had its say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// app is one run of the command line.
type app struct {
	Streams
	home   string
	output format
	yes    bool
	// started is set once the arguments have been accepted.
	started  bool
	temporal client.Client
}

// Run carries out a command line and returns its exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	a := &app{Streams: streams, output: textFormat}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if a.temporal != nil {
		a.temporal.Close()
	}
	if err == nil {
		return exitDone
	}
	if status, passedOn := errors.AsType[exitStatus](err); passedOn {
		return int(status)
	}
	a.note("Error: %v", err)
	if f, ok := fault.From(err); ok {
		a.note("%s", f.Advice)
	}
	if !a.started {
		a.note("Run `%s --help` for usage.", cmd.CommandPath())
	}
	if _, bad := errors.AsType[badInput](err); bad || !a.started {
		return exitBadInput
	}
	return exitFailed
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "slipway",
		Short: "Kubernetes clusters on Hetzner Cloud, by operations that finish or are undone",
		Example: `  slipway create -f cluster.yaml
  slipway status NAME
  slipway delete NAME`,
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			a.started = true
			a.home, err = environment.Home()
			return err
		},
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.PersistentFlags().VarP(&a.output, "output", "o", "how to print results: text or json")
	root.PersistentFlags().BoolVarP(&a.yes, "yes", "y", false, "answer a confirmation with yes")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Change a cluster", a.createCommand(), a.planCommand(), a.applyCommand(), a.scaleCommand(), a.replaceCommand(),
		a.cancelCommand(), a.deleteCommand(), a.gcCommand())
	group("Keep it running", a.upgradeCommand(), a.renewCommand(), a.backupCommand(), a.backupsCommand(), a.restoreCommand())
	group("Hand it over", a.stateCommand(), a.recoverCommand(), a.renameCommand())
	group("Look at clusters", a.listCommand(), a.statusCommand(), a.watchCommand(), a.resourcesCommand())
	group("Access", a.kubeconfigCommand(), a.sshCommand(), a.tokenCommand())
	group("Cluster files", a.validateCommand(), a.sealCommand())
	group("Temporal", a.engineCommand(), a.uiCommand(), a.envCommand(), a.workerCommand())
	root.AddCommand(a.credentialCommand())
	return root
}

// key is the sealing key. Left to each machine's home, it would differ between the starters and workers of a shared Temporal.
func (a *app) key() (*secret.Key, error) {
	if a.isExternal() && !environment.HasSharedKey() {
		return nil, badInput{errors.New("an external Temporal needs SLIPWAY_KEY, the same for every command and worker; `age-keygen` makes one")}
	}
	key, err := environment.Key(a.home)
	if err != nil && environment.HasSharedKey() {
		return nil, badInput{err}
	}
	return key, err
}

// format is the value of --output.
type format string

const (
	textFormat format = "text"
	jsonFormat format = "json"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if *f = format(strings.ToLower(value)); *f != textFormat && *f != jsonFormat {
		return errors.New("choose text or json")
	}
	return nil
}

// report prints a result as JSON, or else as text in which tabs line up.
func report[T any](a *app, result T, text func(*page)) error {
	if a.output == jsonFormat {
		return printJSON(a.Out, result)
	}
	var p page
	text(&p)
	_, err := io.WriteString(a.Out, p.aligned())
	return err
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// page is lines of text whose tabs will line up.
type page struct{ text strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(&p.text, format+"\n", args...) }

func (p *page) aligned() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(table, p.text.String())
	_ = table.Flush()
	return out.String()
}

// note prints a line for the user that is not the command's result.
func (a *app) note(format string, args ...any) { _, _ = fmt.Fprintf(a.Err, format+"\n", args...) }

// terminal returns the descriptor of a stream that is a terminal.
func terminal[Stream any](stream Stream) (fd int, ok bool) {
	file, isFile := any(stream).(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}
