package programs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

func parseMode(text string) (fs.FileMode, error) {
	mode, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return 0, shell.NotModelled("the mode " + text)
	}
	return fs.FileMode(mode), nil
}

func chmod(_ context.Context, p *shell.Process, opts shell.Options) error {
	return each(opts.Operands[1:], func(name string) error {
		info, err := p.Files.Stat(name)
		if err != nil {
			return err
		}
		mode := info.Mode() | 0o111&^p.Files.Umask
		if text := opts.Operands[0]; text != "+x" {
			if mode, err = parseMode(text); err != nil {
				return err
			}
		}
		return p.Files.Chmod(name, mode)
	})
}

func mkdir(_ context.Context, p *shell.Process, opts shell.Options) error {
	mode, err := parseMode(cmp.Or(opts.Value("m"), "777"))
	if err != nil {
		return err
	}
	makeDir := p.Files.Mkdir
	if opts.Has("p") {
		makeDir = p.Files.MkdirAll
	}
	return each(opts.Operands, func(dir string) error {
		existed := p.Files.Exists(dir)
		if err := makeDir(dir, 0o777); err != nil || existed || !opts.Has("m") {
			return err
		}
		return p.Files.Chmod(dir, mode)
	})
}

func install(ctx context.Context, p *shell.Process, opts shell.Options) error {
	mode, err := parseMode(cmp.Or(opts.Value("m"), "755"))
	if err != nil {
		return err
	}
	files := p.Files
	files.Umask = 0
	if opts.Has("d") {
		return each(opts.Operands, func(dir string) error { return cmp.Or(files.MkdirAll(dir, 0o755), files.Chmod(dir, mode)) })
	}
	return eachSource(p, opts.Operands, func(source, target string) error {
		data, err := readInput(ctx, p, source)
		if err != nil {
			return err
		}
		if _, err := files.Stat(path.Dir(target)); err != nil && !opts.Has("D") {
			return err
		}
		return files.Install(target, data, mode)
	})
}

// eachSource reads operands of the form SOURCE TARGET or SOURCE... DIRECTORY.
func eachSource(p *shell.Process, operands []string, do func(source, target string) error) error {
	sources, target := operands[:len(operands)-1], operands[len(operands)-1]
	if info, err := p.Files.Stat(target); err == nil && info.IsDir() && len(sources) > 0 {
		return each(sources, func(source string) error { return do(source, path.Join(target, path.Base(source))) })
	}
	if len(sources) != 1 {
		return fmt.Errorf("%s is not a directory, or an operand is missing", target)
	}
	return do(sources[0], target)
}

func checkDistinct(p *shell.Process, source, target string) error {
	if p.Files.SameFile(source, target) {
		return fmt.Errorf("%s and %s are the same file", source, target)
	}
	return nil
}

func mv(_ context.Context, p *shell.Process, opts shell.Options) error {
	return eachSource(p, opts.Operands, func(source, target string) error {
		if err := checkDistinct(p, source, target); err != nil {
			return err
		}
		return p.Files.Rename(source, target)
	})
}

// cp leaves the mode of a target that exists.
func cp(ctx context.Context, p *shell.Process, opts shell.Options) error {
	return eachSource(p, opts.Operands, func(source, target string) error {
		data, err := readInput(ctx, p, source)
		if err := cmp.Or(err, checkDistinct(p, source, target)); err != nil {
			return err
		}
		info, err := p.Files.Stat(source)
		isNew := !p.Files.Exists(target)
		if err := cmp.Or(err, writeOutput(ctx, p, target, data)); err != nil || !isNew {
			return err
		}
		return p.Files.Chmod(target, info.Mode()&^p.Files.Umask)
	})
}

func ln(_ context.Context, p *shell.Process, opts shell.Options) error {
	link := func(target, name string) error {
		if !opts.Has("s") {
			return p.Files.Link(target, name, opts.Has("f"))
		}
		if opts.Has("f") {
			if err := p.Files.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return p.Files.Symlink(target, name)
	}
	if info, _ := p.Files.Lstat(opts.Operands[1]); opts.Has("n") && info.Target != "" {
		return link(opts.Operands[0], opts.Operands[1])
	}
	return eachSource(p, opts.Operands, link)
}

func rm(_ context.Context, p *shell.Process, opts shell.Options) error {
	return each(opts.Operands, func(name string) error {
		info, err := p.Files.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist) && opts.Has("f"):
			return nil
		case err != nil:
			return err
		case info.IsDir() && !opts.Has("r"):
			return fmt.Errorf("cannot remove %s: is a directory", name)
		}
		return p.Files.RemoveAll(name)
	})
}

func touch(ctx context.Context, p *shell.Process, opts shell.Options) error {
	return each(opts.Operands, func(name string) error {
		file, err := p.Files.Open(ctx, name, os.O_WRONLY|os.O_CREATE)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

func mkfifo(_ context.Context, p *shell.Process, opts shell.Options) error {
	return each(opts.Operands, func(name string) error { return p.Files.Mkfifo(name, 0o666) })
}

// syncFiles only checks its operands: there is no cache to lose.
func syncFiles(_ context.Context, p *shell.Process, opts shell.Options) error {
	return each(opts.Operands, func(name string) error { return p.Files.Access(name, 0) })
}
