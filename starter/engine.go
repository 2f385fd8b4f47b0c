package starter

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/engine"
	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/worker"
)

// plainCommand takes no arguments.
func plainCommand(use, short, example string, run func(context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: "  " + example, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context()) },
	}
}

func (a *app) engineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "engine",
		Short:   "Manage the embedded Temporal server and worker",
		Long:    "The engine is one background process: a Temporal server, its UI and a worker. The first command that needs it starts it.",
		Example: "  slipway engine status",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		plainCommand("run", "Run the engine in the foreground", "slipway engine run", a.runEngine),
		plainCommand("status", "Say whether the engine runs; exit 1 if not", "slipway engine status -o json", a.engineStatus),
		plainCommand("stop", "Stop the engine; unfinished operations go on at its next start", "slipway engine stop",
			func(ctx context.Context) error { return a.engine().Stop(ctx) }))
	return cmd
}

func (a *app) runEngine(ctx context.Context) error {
	key, err := environment.Key(a.home)
	if err != nil {
		return err
	}
	return a.engine().Run(ctx, func(temporal client.Client) (func(), error) { return worker.Start(temporal, a.home, key) })
}

func (a *app) engineStatus(context.Context) error {
	info, running, err := a.engine().Status()
	if err != nil {
		return err
	}
	type status struct {
		Running bool `json:"running"`
		*engine.Info
	}
	if !running {
		return errors.Join(report(a, status{}, func(*page) {}), errors.New("the engine is not running. The next command that needs it starts it"))
	}
	return report(a, status{true, &info}, func(p *page) {
		p.line("PID:\t%d", info.PID)
		p.line("Started:\t%s", info.StartedAt.Local().Format(time.DateTime+" MST"))
		p.line("Temporal:\t%s", info.Address)
		p.line("Log:\t%s", info.Log)
	})
}

// ownEngine is for the commands that have no meaning with an external Temporal.
func (a *app) ownEngine(ctx context.Context) (engine.Info, error) {
	if a.isExternal() {
		return engine.Info{}, errors.New("this is a command of the embedded engine, but TEMPORAL_ADDRESS or TEMPORAL_PROFILE names another Temporal: unset it first")
	}
	return a.ensureEngine(ctx)
}

func (a *app) envCommand() *cobra.Command {
	return plainCommand("env", "Print the exports that connect temporal and tctl to the engine", `eval "$(slipway env)"`, func(ctx context.Context) error {
		info, err := a.ownEngine(ctx)
		if err != nil {
			return err
		}
		exports, err := a.engine().Exports(info)
		if err != nil {
			return err
		}
		variables := map[string]string{}
		var lines []string
		for _, export := range exports {
			name, value, _ := strings.Cut(export, "=")
			variables[name] = value
			lines = append(lines, strings.TrimSpace(string(script.Shell("export %s=%s", name, value))))
		}
		return report(a, variables, func(p *page) { p.line("%s", strings.Join(lines, "\n")) })
	})
}

func (a *app) uiCommand() *cobra.Command {
	return plainCommand("ui", "Open Temporal's web UI for the engine", "slipway ui", func(ctx context.Context) error {
		info, err := a.ownEngine(ctx)
		if err != nil {
			return err
		}
		url, err := a.engine().LoginURL(info)
		if err != nil {
			return err
		}
		if _, ok := terminal(a.Out); ok && a.output == textFormat {
			openBrowser(url)
		}
		return report(a, map[string]string{"url": url}, func(p *page) { p.line("%s", url) })
	})
}

// openBrowser is a courtesy: the link is printed too.
func openBrowser(url string) {
	if runtime.GOOS == "darwin" {
		_ = exec.Command("open", url).Start()
	} else if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
		_ = exec.Command("xdg-open", url).Start()
	}
}

func (a *app) workerCommand() *cobra.Command {
	const example = "TEMPORAL_ADDRESS=temporal.example.com:7233 SLIPWAY_KEY=AGE-SECRET-KEY-... slipway worker"
	return plainCommand("worker", "Run a worker for an external Temporal", example, func(ctx context.Context) error {
		if !a.isExternal() {
			return badInput{errors.New("set TEMPORAL_ADDRESS or TEMPORAL_PROFILE to your Temporal. The embedded engine has its own worker")}
		}
		key, err := a.key()
		if err != nil {
			return err
		}
		if err := a.connectWithLog(ctx, slog.New(slog.NewTextHandler(a.Err, nil))); err != nil {
			return err
		}
		stop, err := worker.Start(a.temporal, a.home, key)
		if err != nil {
			return err
		}
		defer stop()
		<-ctx.Done()
		return nil
	})
}
