// Package vfs is a Unix file system in memory, with modes, owners, symbolic links, FIFOs and devices.
package vfs

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Root is the user whom no mode stops.
const Root = "root"

// Permission is a set of a mode's read, write and execute bits.
type Permission fs.FileMode

// The permissions, as access(2) numbers them.
const (
	Execute Permission = 1 << iota
	Write
	Read
)

const maxSymlinks = 40

type node struct {
	mode     fs.FileMode
	owner    string
	readOnly bool

	data     []byte
	children map[string]*node
	target   string
	device   Device
	// covered is what a mount hides.
	covered *node
}

type tree struct {
	mu   sync.Mutex
	root *node
}

// View is a file system as one process sees it. Copies share the files and nothing else.
type View struct {
	User  string
	Dir   string
	Umask fs.FileMode
	tree  *tree
}

// New returns root's view of an empty file system.
func New() View {
	root := &node{mode: fs.ModeDir | 0o755, owner: Root, children: map[string]*node{}}
	return View{User: Root, Dir: "/", Umask: 0o022, tree: &tree{root: root}}
}

// entry is a name in a directory. Its node is nil if nothing has that name.
type entry struct {
	parent *node
	name   string
	node   *node
}

// at runs a change or query on a path's entry, under the lock. With follow, a final symbolic link is resolved.
func (v View) at(op, name string, follow bool, do func(entry) error) error {
	v.tree.mu.Lock()
	defer v.tree.mu.Unlock()
	e, err := v.resolveLocked(name, follow)
	if err == nil {
		err = do(e)
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

// existing is at for a path that must exist.
func (v View) existing(op, name string, follow bool, do func(entry) error) error {
	return v.at(op, name, follow, func(e entry) error {
		if e.node == nil {
			return syscall.ENOENT
		}
		return do(e)
	})
}

func (v View) resolveLocked(name string, follow bool) (entry, error) {
	if name == "" {
		return entry{}, syscall.ENOENT
	}
	e, dir, rest := entry{parent: v.tree.root, node: v.tree.root}, "/", components(v.Dir, name)
	for links := 0; len(rest) > 0; {
		if err := v.enter(e.node); err != nil {
			return entry{}, err
		}
		e, rest = entry{parent: e.node, name: rest[0], node: e.node.children[rest[0]]}, rest[1:]
		if e.node == nil || e.node.target == "" || len(rest) == 0 && !follow {
			dir = path.Join(dir, e.name)
			continue
		}
		if links++; links > maxSymlinks {
			return entry{}, syscall.ELOOP
		}
		rest = append(components(dir, e.node.target), rest...)
		e, dir = entry{parent: v.tree.root, node: v.tree.root}, "/"
	}
	return e, nil
}

func components(dir, name string) []string {
	if !path.IsAbs(name) {
		name = path.Join(dir, name)
	}
	return strings.FieldsFunc(path.Clean(name), func(r rune) bool { return r == '/' })
}

func (v View) enter(dir *node) error {
	switch {
	case dir == nil:
		return syscall.ENOENT
	case !dir.mode.IsDir():
		return syscall.ENOTDIR
	}
	return v.permit(dir, Execute)
}

// permit checks a node's mode. Groups are not modelled: whoever is not the owner is "other".
func (v View) permit(n *node, want Permission) error {
	granted := Permission(n.mode)
	switch {
	case want&Write != 0 && n.readOnly:
		return syscall.EROFS
	case v.User == Root && (n.mode.IsDir() || n.mode&0o111 != 0):
		granted = Read | Write | Execute
	case v.User == Root:
		granted = Read | Write
	case v.User == n.owner:
		granted >>= 6
	}
	if granted&want != want {
		return syscall.EACCES
	}
	return nil
}

// Access reports why the user may not do something with a file.
func (v View) Access(name string, want Permission) error {
	return v.existing("access", name, true, func(e entry) error { return v.permit(e.node, want) })
}

// Exists reports whether a path leads to a file.
func (v View) Exists(name string) bool { return v.Access(name, 0) == nil }

// SameFile reports whether two names are links of one file.
func (v View) SameFile(a, b string) bool {
	return v.existing("stat", a, false, func(first entry) error {
		if second, err := v.resolveLocked(b, false); err != nil || second.node != first.node {
			return fs.ErrNotExist
		}
		return nil
	}) == nil
}

// Stat describes a file, following a symbolic link.
func (v View) Stat(name string) (Info, error) { return v.stat(name, true) }

// Lstat describes a file or a symbolic link.
func (v View) Lstat(name string) (Info, error) { return v.stat(name, false) }

func (v View) stat(name string, follow bool) (info Info, err error) {
	err = v.existing("stat", name, follow, func(e entry) error {
		info = e.node.info(e.name)
		return nil
	})
	return info, err
}

// ReadDir lists a directory in the order of its names.
func (v View) ReadDir(name string) (entries []fs.DirEntry, err error) {
	err = v.existing("open", name, true, func(e entry) error {
		if err := v.enter(e.node); err != nil {
			return err
		}
		for _, child := range slices.Sorted(maps.Keys(e.node.children)) {
			entries = append(entries, fs.FileInfoToDirEntry(e.node.children[child].info(child)))
		}
		return v.permit(e.node, Read)
	})
	return entries, err
}

// Glob returns the paths of a directory's entries whose names match a pattern, in order. The directory may be missing.
func (v View) Glob(dir, pattern string) (names []string) {
	entries, _ := v.ReadDir(dir)
	for _, e := range entries {
		if matched, _ := path.Match(pattern, e.Name()); matched {
			names = append(names, path.Join(dir, e.Name()))
		}
	}
	return names
}

// Info describes a file.
type Info struct {
	Owner string
	// Target is where a symbolic link points.
	Target string
	name   string
	size   int
	mode   fs.FileMode
}

func (n *node) info(name string) Info {
	return Info{Owner: n.owner, Target: n.target, name: name, size: len(n.data), mode: n.mode}
}

// Name is the file's base name.
func (i Info) Name() string { return i.name }

// Size is the length of a regular file.
func (i Info) Size() int64 { return int64(i.size) }

// Mode holds the file's type and permissions.
func (i Info) Mode() fs.FileMode { return i.mode }

// ModTime is always zero: times are not modelled.
func (i Info) ModTime() time.Time { return time.Time{} }

// IsDir reports whether the file is a directory.
func (i Info) IsDir() bool { return i.mode.IsDir() }

// Sys is always nil.
func (i Info) Sys() any { return nil }
