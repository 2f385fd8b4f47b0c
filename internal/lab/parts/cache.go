package parts

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/lab/tool"
)

const (
	lockPoll   = 200 * time.Millisecond
	keepUnused = 24 * time.Hour
)

// cache keeps one folder for each part, named by a hash of all that went into it.
type cache struct {
	dir      string
	progress io.Writer
	builds   errgroup.Group
}

type recipe struct {
	name, version string
	sources       []string
	needs         []*part
	build         func(workshop) error
}

type part struct {
	dir  string
	done chan struct{}
	err  error
}

// start builds a part in the background, once those that it needs are there.
func (c *cache) start(ctx context.Context, r recipe) *part {
	p := &part{dir: filepath.Join(c.dir, r.name+"-"+r.key()), done: make(chan struct{})}
	c.builds.Go(func() error {
		defer close(p.done)
		p.err = c.ensure(ctx, r, p.dir)
		return p.err
	})
	return p
}

func (c *cache) ensure(ctx context.Context, r recipe, dir string) error {
	for _, need := range r.needs {
		if <-need.done; need.err != nil {
			return need.err
		}
	}
	if now := time.Now(); os.Chtimes(dir, now, now) == nil {
		return nil
	}
	_, _ = fmt.Fprintf(c.progress, "lab: building %s\n", dir)
	draft := workshop{ctx: ctx, dir: dir + ".draft"}
	if err := errors.Join(os.RemoveAll(draft.dir), c.prune(r.name)); err != nil {
		return err
	}
	if err := os.Mkdir(draft.dir, 0o755); err != nil {
		return err
	}
	if err := r.build(draft); err != nil {
		return fmt.Errorf("build the lab's %s: %w", r.name, err)
	}
	return os.Rename(draft.dir, dir)
}

// prune removes the builds of a part that no lab has used lately. A newer one may be another checkout's, and in use.
func (c *cache) prune(name string) error {
	builds, err := filepath.Glob(filepath.Join(c.dir, name+"-*"))
	for _, build := range builds {
		if info, unseen := os.Stat(build); unseen == nil && time.Since(info.ModTime()) > keepUnused {
			err = errors.Join(err, os.RemoveAll(build))
		}
	}
	return err
}

func (r recipe) key() string {
	inputs := []byte(r.version)
	for _, need := range r.needs {
		inputs = append(inputs, filepath.Base(need.dir)...)
	}
	for _, source := range r.sources {
		err := fs.WalkDir(sources, source, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := sources.ReadFile(name)
			inputs = fmt.Appendf(inputs, "%s %x\n", name, sha256.Sum256(content))
			return err
		})
		if err != nil {
			panic(err) // The recipe names a source that is not embedded.
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(inputs))[:12]
}

// workshop is the folder in which a part is being built. Relative paths start there.
type workshop struct {
	ctx context.Context
	dir string
}

func (w workshop) path(name string) string { return filepath.Join(w.dir, name) }

// run runs commands in turn, each in namespaces that take its mounts and children with it when it ends.
func (w workshop) run(commands ...[]string) error {
	for _, command := range commands {
		cmd := exec.CommandContext(w.ctx, "setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "--pid", "--mount-proc", "--kill-child")
		cmd.Args = append(cmd.Args, command...)
		cmd.Dir = w.dir
		if err := tool.Run(cmd); err != nil {
			return err
		}
	}
	return nil
}

func (w workshop) write(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(w.path(name)), 0o755); err != nil {
		return err
	}
	return os.WriteFile(w.path(name), content, 0o644)
}

// unpack copies an embedded folder.
func (w workshop) unpack(source, name string) error {
	folder, err := fs.Sub(sources, source)
	if err != nil {
		return err
	}
	return os.CopyFS(w.path(name), folder)
}
