package starter

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/slipway/slipway/internal/engine"
)

func (a *app) engine() engine.Engine { return engine.Engine{Home: a.home} }

// isExternal reports whether the user has asked for another Temporal than the engine.
// A default profile alone does not ask: it was written for other work.
func (a *app) isExternal() bool {
	if address := os.Getenv("TEMPORAL_ADDRESS"); address != "" {
		return !a.engine().Owns(address)
	}
	return os.Getenv("TEMPORAL_PROFILE") != ""
}

// ensureEngine starts the engine unless it runs, which also resumes all unfinished work.
func (a *app) ensureEngine(ctx context.Context) (engine.Info, error) {
	self, err := os.Executable()
	if err != nil {
		return engine.Info{}, err
	}
	return a.engine().Ensure(ctx, []string{self, "engine", "run"})
}

// connect sets a.temporal.
func (a *app) connect(ctx context.Context) error {
	if a.temporal != nil {
		return nil
	}
	return a.connectWithLog(ctx, slog.New(slog.DiscardHandler))
}

func (a *app) connectWithLog(ctx context.Context, logger *slog.Logger) error {
	options, err := a.clientOptions(ctx)
	if err != nil {
		return err
	}
	options.Logger = log.NewStructuredLogger(logger)
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return fmt.Errorf("connect to Temporal at %s: %w", options.HostPort, err)
	}
	a.temporal = temporal
	return nil
}

func (a *app) clientOptions(ctx context.Context) (client.Options, error) {
	if a.isExternal() {
		options, err := envconfig.LoadDefaultClientOptions()
		if err != nil {
			return options, badInput{fmt.Errorf("read the TEMPORAL_ settings: %w", err)}
		}
		return options, nil
	}
	info, err := a.ensureEngine(ctx)
	if err != nil {
		return client.Options{}, err
	}
	return a.engine().ClientOptions(info)
}
