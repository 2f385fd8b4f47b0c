package vfs

import (
	"errors"
	"io/fs"
	"path"
	"syscall"
)

// link gives a new node a free name.
func (v View) link(e entry, n *node) error {
	if e.node != nil {
		return syscall.EEXIST
	}
	if err := v.permit(e.parent, Write); err != nil {
		return err
	}
	n.owner = v.User
	n.mode &^= v.Umask
	e.parent.children[e.name] = n
	return nil
}

func (v View) create(op, name string, n *node) error {
	return v.at(op, name, false, func(e entry) error { return v.link(e, n) })
}

// Mkdir makes one directory.
func (v View) Mkdir(name string, perm fs.FileMode) error {
	return v.create("mkdir", name, &node{mode: fs.ModeDir | perm, children: map[string]*node{}})
}

// MkdirAll makes a directory and whichever of its parents are missing.
func (v View) MkdirAll(name string, perm fs.FileMode) error {
	err := v.Mkdir(name, perm)
	if parent := path.Dir(path.Clean(name)); errors.Is(err, fs.ErrNotExist) && name != "" {
		if err = v.MkdirAll(parent, perm); err == nil {
			err = v.Mkdir(name, perm)
		}
	}
	if info, statErr := v.Stat(name); statErr == nil && info.IsDir() {
		return nil
	}
	return err
}

// Symlink makes name point at target.
func (v View) Symlink(target, name string) error {
	v.Umask = 0
	return v.create("symlink", name, &node{mode: fs.ModeSymlink | 0o777, target: target})
}

// Link gives a file a second name, which must be free unless it is to be replaced.
func (v View) Link(oldName, newName string, replace bool) error {
	return v.existing("link", oldName, false, func(from entry) error {
		to, err := v.resolveLocked(newName, false)
		switch {
		case err != nil:
			return err
		case from.node.mode.IsDir():
			return syscall.EPERM
		case to.node != nil && (!replace || to == from || to.node.mode.IsDir()):
			return syscall.EEXIST
		}
		if err := v.permit(to.parent, Write); err != nil {
			return err
		}
		to.parent.children[to.name] = from.node
		return nil
	})
}

// Mkfifo makes a named pipe.
func (v View) Mkfifo(name string, perm fs.FileMode) error {
	return v.Mknod(name, fs.ModeNamedPipe|perm, newFIFO().open)
}

// Mknod makes a special file.
func (v View) Mknod(name string, mode fs.FileMode, device Device) error {
	return v.create("mknod", name, &node{mode: mode, device: device})
}

// Remove unlinks a file or an empty directory.
func (v View) Remove(name string) error {
	return v.existing("remove", name, false, func(e entry) error {
		if len(e.node.children) > 0 {
			return syscall.ENOTEMPTY
		}
		return v.unlink(e)
	})
}

func (v View) unlink(e entry) error {
	if e.node.covered != nil {
		return syscall.EBUSY
	}
	if err := v.permit(e.parent, Write); err != nil {
		return err
	}
	delete(e.parent.children, e.name)
	return nil
}

// RemoveAll removes a path with everything under it. A missing path is no error.
func (v View) RemoveAll(name string) error {
	info, err := v.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && info.IsDir() {
		err = v.Empty(name)
	}
	if err != nil {
		return err
	}
	return v.Remove(name)
}

// Empty removes what is in a directory. A missing directory is no error.
func (v View) Empty(dir string) error {
	entries, err := v.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		err = errors.Join(err, v.RemoveAll(path.Join(dir, e.Name())))
	}
	return err
}

// Rename moves a file in one step, replacing what had the new name.
func (v View) Rename(oldName, newName string) error {
	return v.existing("rename", oldName, false, func(from entry) error {
		to, err := v.resolveLocked(newName, false)
		switch {
		case err != nil:
			return err
		case to.node != nil && to.node.mode.IsDir():
			return syscall.EISDIR
		}
		if err := v.permit(to.parent, Write); err != nil {
			return err
		}
		if err := v.unlink(from); err != nil {
			return err
		}
		to.parent.children[to.name] = from.node
		return nil
	})
}

// Chmod sets a file's permissions.
func (v View) Chmod(name string, perm fs.FileMode) error {
	return v.existing("chmod", name, true, func(e entry) error {
		switch {
		case e.node.readOnly:
			return syscall.EROFS
		case v.User != Root && v.User != e.node.owner:
			return syscall.EPERM
		}
		e.node.mode = e.node.mode.Type() | perm.Perm()
		return nil
	})
}

// Chown gives a file away, which only root may do.
func (v View) Chown(name, owner string) error {
	return v.existing("chown", name, true, func(e entry) error {
		if v.User != Root {
			return syscall.EPERM
		}
		e.node.owner = owner
		return nil
	})
}

// Freeze makes a directory read-only with all that is in it, but not with what its symbolic links point at.
func (v View) Freeze(dir string) error {
	return v.existing("mount", dir, true, func(e entry) error {
		e.node.freeze()
		return nil
	})
}

func (n *node) freeze() {
	n.readOnly = true
	for _, child := range n.children {
		child.freeze()
	}
}

// Install puts a new file with exactly these permissions in a path's place, making its directories.
func (v View) Install(name string, data []byte, perm fs.FileMode) error {
	if err := v.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	v.Umask = 0
	return v.at("create", name, false, func(e entry) error {
		if e.node != nil && e.node.mode.IsDir() {
			return syscall.EISDIR
		}
		e.node = nil
		return v.link(e, &node{mode: perm.Perm(), data: data[:len(data):len(data)]})
	})
}
