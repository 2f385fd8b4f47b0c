package preflight

import (
	"context"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// releases answers which release a version stands for.
type releases struct {
	catalog.Distribution
	// newestMinor is the last that the addons support, if they have a limit.
	newestMinor string
}

func releasesOf(ctx context.Context, c state.Cluster) (releases, error) {
	all, err := catalog.Load(ctx, c.Settings.Catalog)
	if err != nil {
		return releases{}, err
	}
	r := releases{newestMinor: c.Pins.NewestMinor}
	if len(c.Pins.Addons) == 0 {
		for _, addon := range all.Addons {
			r.newestMinor = olderMinor(r.newestMinor, addon.NewestKubernetes)
		}
	}
	r.Distribution, err = distributionIn(all, c)
	return r, err
}

// olderMinor takes an empty one for no limit.
func olderMinor(a, b string) string {
	if b = strings.TrimPrefix(b, "v"); a == "" || b != "" && catalog.Compare(b, a) < 0 {
		return b
	}
	return a
}

// named is the release for a cluster file's version. A channel never leads past what the addons support.
func (r releases) named(ctx context.Context, version string) (string, error) {
	release, err := r.Release(ctx, version)
	if err == nil && spec.IsChannel(version) && r.newestMinor != "" && catalog.Compare(catalog.Minor(release, 0), r.newestMinor) > 0 {
		return r.Newest(ctx, r.newestMinor)
	}
	return release, err
}

// FirstRelease returns the release that a new cluster starts with.
func FirstRelease(ctx context.Context, c state.Cluster) (string, error) {
	r, err := releasesOf(ctx, c)
	if err != nil {
		return "", err
	}
	return r.named(ctx, c.Spec.Kubernetes.Version)
}

// Wanted returns the release that a file's version asks a living cluster to go to, if any, or else perhaps a warning.
// A cluster keeps its patch until the file names another, and follows a channel only when the file first names it.
func Wanted(ctx context.Context, record *state.Record, file spec.Cluster) (release, warning string, err error) {
	wanted, oldest, newest := file.Kubernetes.Version, plan.OldestRelease(record), plan.NewestRelease(record)
	switch isChannel := spec.IsChannel(wanted); {
	case catalog.IsOfVersion(oldest, wanted), isChannel && wanted == record.Cluster.Spec.Kubernetes.Version:
		return "", "", nil
	case !isChannel && catalog.Compare(oldest, wanted) > 0:
		return "", "the cluster stays at " + oldest + ", which is past kubernetes.version " + wanted, nil
	case !isChannel && catalog.Compare(newest, wanted) >= 0:
		return newest, "", nil
	}
	r, err := releasesOf(ctx, record.Cluster)
	if err == nil {
		release, err = r.named(ctx, wanted)
	}
	if err != nil {
		return "", "", err
	}
	if release = later(release, newest); release == oldest {
		return "", "", nil
	}
	return release, "", nil
}

func later(a, b string) string { return slices.MaxFunc([]string{a, b}, catalog.Compare) }

// Hops returns the way to a version, or with none, to the cluster's own goal. It checks every download on the way.
func Hops(ctx context.Context, record *state.Record, version string) ([]plan.Hop, error) {
	c := record.Cluster
	d, err := distro.For(c.Spec.Kubernetes.Distribution)
	if err != nil {
		return nil, err
	}
	r, err := releasesOf(ctx, c)
	if err != nil {
		return nil, err
	}
	chain, err := r.chain(ctx, record, version)
	if err != nil {
		return nil, err
	}
	architectures := map[catalog.Arch]bool{}
	for _, machine := range c.Pins.Machines {
		architectures[machine.Arch] = true
	}
	var hops []plan.Hop
	for _, release := range chain {
		files, err := resolveFiles(ctx, r.Distribution, d.Traits().Files, release, architectures)
		if err != nil {
			return nil, err
		}
		hops = append(hops, plan.Hop{Release: release, Files: files})
	}
	return hops, nil
}

// chain passes through the newest patch of each minor. A minor that was begun is finished first.
func (r releases) chain(ctx context.Context, record *state.Record, version string) (chain []string, err error) {
	oldest, newest := plan.OldestRelease(record), plan.NewestRelease(record)
	target, err := r.target(ctx, record, version)
	if err != nil || target == oldest {
		return nil, err
	}
	last := catalog.Minor(target, 0)
	if begun := catalog.Minor(newest, 0); begun != catalog.Minor(oldest, 0) && begun != last {
		chain = append(chain, newest)
	}
	for minor := catalog.Minor(newest, 1); catalog.Compare(minor, last) < 0; minor = catalog.Minor(minor, 1) {
		release, err := r.Newest(ctx, minor)
		if err != nil {
			return nil, err
		}
		chain = append(chain, release)
	}
	return append(chain, target), nil
}

func (r releases) target(ctx context.Context, record *state.Record, version string) (target string, err error) {
	c, newest := record.Cluster, plan.NewestRelease(record)
	if err := c.Spec.Kubernetes.Distribution.CheckVersion(version); err != nil {
		return "", fault.Permanentf("Name another version.", "%w", err)
	}
	goal, minor := c.Spec.Upgrades.To, catalog.Minor(newest, 0)
	switch {
	case spec.IsChannel(version):
		target, err = r.named(ctx, version)
	case version != "" && !catalog.IsOfVersion(newest, version) && catalog.Compare(version, newest) < 0:
		return "", fault.Permanentf("To go back, create a cluster of that version and move the workloads.",
			"Kubernetes cannot be downgraded, as from %s to %s", newest, version)
	case strings.Count(version, ".") == 1:
		target, err = r.Newest(ctx, version)
	case version != "":
		target, err = r.Release(ctx, version)
	case goal == spec.Patch:
		target, err = r.Newest(ctx, minor)
	case goal == spec.Minor:
		target, err = r.nextMinor(ctx, record)
	default:
		target, err = r.named(ctx, string(goal))
	}
	if err != nil {
		return "", err
	}
	return later(target, newest), nil
}

// nextMinor goes one minor at most, so that each window brings a change that can be looked at before the next.
func (r releases) nextMinor(ctx context.Context, record *state.Record) (string, error) {
	stable, err := r.named(ctx, string(spec.Stable))
	if err != nil {
		return "", err
	}
	minor := olderMinor(catalog.Minor(plan.OldestRelease(record), 1), catalog.Minor(stable, 0))
	return r.Newest(ctx, later(minor, catalog.Minor(plan.NewestRelease(record), 0)))
}
