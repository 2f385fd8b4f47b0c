package distro

import (
	"path"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
)

const (
	binDir = "/usr/local/bin"
	// releasesDir has a folder of programs for the release that a node runs, and for the next.
	releasesDir = "/var/lib/slipway/releases"
)

// Switch is a node's change of release.
type Switch struct {
	Node    state.Node
	Release string
	// First marks the control plane that takes the cluster to the release.
	First bool
	// Back marks a worker's return to the release that it had.
	Back bool
	// IgnorePreflightErrors is as in the catalog.
	IgnorePreflightErrors []string
}

// Stage downloads a release's programs beside those that the node runs, and keeps a copy of these for the way back.
// Nothing that runs is touched.
func Stage(d Distro, node state.Node, release string, files map[string]catalog.Download) script.Script {
	current, next := path.Join(releasesDir, node.Recipe.Release), path.Join(releasesDir, release)
	steps := []script.Script{
		script.Command("mkdir", "-p", current),
		script.Shell(`for dir in %s/*; do case $dir in %s | %s) ;; *) rm -rf "$dir" ;; esac; done`, releasesDir, current, next),
	}
	var downloads []script.Download
	for _, name := range d.Traits().Programs {
		// After an upgrade that was cut short, what is installed may not be the current release.
		kept := path.Join(current, name)
		steps = append(steps, script.Shell("if [ ! -e %s ]; then", kept), install(path.Join(binDir, name), kept), "fi\n")
		downloads = append(downloads, download(files[name], path.Join(next, name)))
	}
	return script.Join(append(steps, script.Fetch(downloads...))...)
}

func (s Switch) install(program string) script.Script {
	return install(path.Join(releasesDir, s.Release, program), path.Join(binDir, program))
}

// install copies a program whole or not at all, also over one that is running.
func install(from, to string) script.Script {
	return script.Join(script.Command("install", "-m", "0755", from, to+".new"), script.Command("sync"), script.Command("mv", "-f", to+".new", to))
}
