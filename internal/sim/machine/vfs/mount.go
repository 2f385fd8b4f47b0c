package vfs

import (
	"errors"
	"path"
	"strings"
	"syscall"
)

// Mount shows a directory of another file system in place of dir. The two must not be in use at once.
func (v View) Mount(dir string, source View, sourceDir string) error {
	var top node
	err := source.existing("mount", sourceDir, true, func(e entry) error {
		top = *e.node
		return nil
	})
	if err != nil {
		return err
	}
	return v.existing("mount", dir, true, func(e entry) error {
		if !e.node.mode.IsDir() {
			return syscall.ENOTDIR
		}
		top.covered = e.node
		e.parent.children[e.name] = &top
		return nil
	})
}

// Unmount shows again what a mount has covered.
func (v View) Unmount(dir string) error {
	return v.existing("unmount", dir, true, func(e entry) error {
		switch {
		case e.node.covered == nil:
			return errors.New("not mounted")
		case strings.HasPrefix(v.Dir+"/", path.Join("/", path.Join(components(v.Dir, dir)...))+"/"):
			return syscall.EBUSY
		}
		e.parent.children[e.name] = e.node.covered
		return nil
	})
}

// FrozenCopy returns the file system as it is now, read-only.
func (v View) FrozenCopy() View {
	v.tree.mu.Lock()
	defer v.tree.mu.Unlock()
	frozen := v
	frozen.tree = &tree{root: v.tree.root.copy()}
	frozen.tree.root.freeze()
	return frozen
}

func (n *node) copy() *node {
	copied := *n
	copied.children = map[string]*node{}
	for name, child := range n.children {
		copied.children[name] = child.copy()
	}
	return &copied
}
