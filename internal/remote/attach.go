package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/crypto/ssh"
)

// Console is the user's end of a session.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
	// Terminal is nil unless the user is at one.
	Terminal *Terminal
}

// Terminal is a user's window.
type Terminal struct {
	Type    string
	Size    func() (width, height int, err error)
	Resized <-chan os.Signal
}

// Attach runs a command for the user, or with none a shell, and returns its exit status.
func (h *Host) Attach(ctx context.Context, command string, console Console) (status int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := h.client.NewSession()
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { _ = session.Close() })
	session.Stdin, session.Stdout, session.Stderr = console.In, console.Out, console.Err
	if console.Terminal != nil {
		if err := console.Terminal.follow(ctx, session); err != nil {
			return 0, err
		}
	}
	if command == "" {
		err = session.Shell()
	} else {
		err = session.Start(command)
	}
	if err == nil {
		err = session.Wait()
	}
	if exit, exited := errors.AsType[*ssh.ExitError](err); exited {
		return exit.ExitStatus(), nil
	} else if err != nil {
		return 0, fmt.Errorf("lost the connection to %s: %w", h.target.Address, err)
	}
	return 0, nil
}

func (t *Terminal) follow(ctx context.Context, session *ssh.Session) error {
	width, height, err := t.Size()
	if err != nil {
		return err
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-t.Resized:
				if width, height, err := t.Size(); err == nil {
					_ = session.WindowChange(height, width)
				}
			}
		}
	}()
	return session.RequestPty(t.Type, height, width, nil)
}
