package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/state"
)

// recordPatience is how long ssh waits for a worker before it uses its local copy.
const recordPatience = 3 * time.Second

func (a *app) sshCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ssh NAME NODE [-- COMMAND...]",
		Short: "Open a shell on a node, or run a command there",
		Long: `Open a shell on a node, or run a command there, with the cluster's own key and the node's pinned host key.
As with ssh, the node's shell reads the command, and its exit status is passed on. This works with no worker running.`,
		Example: "  slipway ssh prod prod-web-1\n  slipway ssh prod web-1 -- journalctl -u k3s-agent -n 50",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.ssh(cmd.Context(), args[0], args[1], strings.Join(args[2:], " "))
		},
	}
}

func (a *app) ssh(ctx context.Context, name, nodeName, command string) error {
	record, err := a.recordOrCopy(ctx, name)
	if err != nil {
		return err
	}
	node, err := findNode(&record, nodeName)
	if err != nil {
		return err
	}
	if node.PublicIPv4 == "" {
		return fmt.Errorf("node %s has no server yet", node.Name)
	}
	key, err := environment.Key(a.home)
	if err != nil {
		return err
	}
	login, err := access.To(key, record.Cluster, node)
	if err != nil {
		return err
	}
	if !node.Reached(state.Preparing) {
		login.AllowFirstHostKey()
	}
	host, err := remote.Dial(ctx, login.Target)
	if err != nil {
		return err
	}
	defer host.Close()

	console := remote.Console{In: a.In, Out: a.Out, Err: a.Err}
	if fd, interactive := terminal(a.In); interactive && command == "" {
		restore, err := attachTerminal(&console, fd)
		if err != nil {
			return err
		}
		defer restore()
	}
	status, err := host.Attach(ctx, command, console)
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}

func (a *app) recordOrCopy(ctx context.Context, name string) (state.Record, error) {
	local, hasCopy := a.localCopyOf(name)
	if hasCopy {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, recordPatience)
		defer cancel()
	}
	_, record, err := a.openRecord(ctx, name)
	switch {
	case err == nil:
		return record, a.keepLocalCopy(&record)
	case hasCopy:
		if errors.Is(err, errNoCluster) {
			a.note("Cluster %s is not on record here. Trying the nodes that it last had.", name)
		}
		return local, nil
	}
	return record, err
}

// attachTerminal hands every key to the node, and tells it the window's size.
func attachTerminal(console *remote.Console, fd int) (restore func(), err error) {
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	console.Terminal = &remote.Terminal{
		Type: cmp.Or(os.Getenv("TERM"), "xterm"), Resized: resized,
		Size: func() (int, int, error) { return term.GetSize(fd) },
	}
	return func() { signal.Stop(resized); _ = term.Restore(fd, cooked) }, nil
}
