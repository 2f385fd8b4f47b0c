package preflight

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Release returns the release that a cluster's nodes should run, and a warning if that is not what its file says.
// A cluster never goes back, and keeps its patch until the file names another.
func Release(ctx context.Context, c state.Cluster) (release, warning string, err error) {
	wanted, current := c.Spec.Kubernetes.Version, c.Pins.Release
	if current != "" && catalog.IsOfVersion(current, wanted) {
		return current, "", nil
	}
	if asked, err := version.ParseGeneric(wanted); err == nil && current != "" && asked.LessThan(version.MustParseGeneric(current)) {
		return current, "the cluster stays at " + current + ", which is past kubernetes.version " + wanted, nil
	}
	all, err := catalog.Load(ctx, c.Settings.Catalog)
	if err != nil {
		return "", "", err
	}
	distribution, err := catalog.Entry(all.Distributions, "distribution", string(c.Spec.Kubernetes.Distribution))
	if err != nil {
		return "", "", err
	}
	if release, err = distribution.Release(wanted); err != nil || current == "" {
		return release, "", err
	}
	if from := version.MustParseGeneric(current); !version.MustParseGeneric(release).LessThan(from.WithMinor(from.Minor() + 2).WithPatch(0)) {
		return "", "", fault.Permanentf("Apply each minor version in turn.", "Kubernetes cannot skip a minor version, as from %s to %s", current, release)
	}
	return release, "", nil
}

func (p *preflight) pinFiles(ctx context.Context, architectures map[catalog.Arch]bool) error {
	distribution, err := catalog.Entry(p.catalog.Distributions, "distribution", string(p.cluster.Spec.Kubernetes.Distribution))
	if err != nil {
		return err
	}
	p.pins.IgnorePreflightErrors = distribution.IgnorePreflightErrors
	lookups, ctx := errgroup.WithContext(ctx)
	for arch := range architectures {
		pinned, files := p.pins.Files[arch], map[string]catalog.Download{}
		p.pins.Files[arch] = files
		for _, name := range p.traits.Files {
			lookups.Go(func() error {
				file, err := catalog.Entry(distribution.Files, "file", name)
				if err != nil {
					return err
				}
				download, err := file.Resolve(ctx, p.pins.Release, arch)
				if err != nil {
					return err
				}
				if old := pinned[name]; old.URL == download.URL && old.SHA256 != download.SHA256 {
					return fault.Permanentf("Find out why before you add a node.", "the published checksum of %s is no longer the one that the cluster was built with", old.URL)
				}
				p.mu.Lock()
				files[name] = download
				p.mu.Unlock()
				return catalog.Probe(ctx, download.URL)
			})
		}
	}
	return lookups.Wait()
}

func (p *preflight) pinMachine(ctx context.Context, r recipe, pools []sizedPool) error {
	machine, err := p.diskFor(ctx, r)
	if err != nil {
		return err
	}
	name := r.os.Image
	if machine.Disk != nil {
		name = p.catalog.RescueBase
		if err := checkDisk(ctx, machine); err != nil {
			return err
		}
	}
	image, err := p.hetzner.Image(ctx, name, r.arch)
	if err != nil {
		return err
	}
	machine.ImageID = image.ID

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pool := range pools {
		machine.Offers = nil
		for _, t := range pool.types {
			if image.DiskGB > float32(t.DiskGB) {
				return fault.Permanentf("Give pool "+pool.name+" a type with a larger disk.", "image %s needs %g GB of disk, and %s has %d", name, image.DiskGB, t.Name, t.DiskGB)
			}
		}
		own := pool.types[0]
		machine.Cores, machine.MemoryGB, machine.DiskGB = own.Cores, own.MemoryGB, own.DiskGB
		for _, inStock := range []bool{true, false} {
			for _, t := range pool.types {
				if t.InStock == inStock {
					machine.Offers = append(machine.Offers, state.Offer{Type: t.Name, Location: t.Location})
				}
			}
		}
		p.pins.Machines[pool.name] = machine
	}
	return nil
}

// diskFor returns a machine with the disk that the rescue system must write, if there is one.
func (p *preflight) diskFor(ctx context.Context, r recipe) (state.Machine, error) {
	if r.os.URL != "" {
		return state.Machine{Arch: r.arch, Family: r.os.Family, Disk: &catalog.Download{URL: r.os.URL, SHA256: r.os.SHA256}}, nil
	}
	image, inCatalog := p.catalog.Images[r.os.Image]
	if !inCatalog {
		return state.Machine{Arch: r.arch, Family: spec.CloudInit}, nil
	}
	disk, err := image.Resolve(ctx, r.arch)
	return state.Machine{Arch: r.arch, Family: spec.Family(image.Family), Disk: &disk}, err
}

func checkDisk(ctx context.Context, machine state.Machine) error {
	if _, err := nodeos.For(machine.Family); err != nil {
		return err
	}
	if _, err := nodeos.WriteDisk(*machine.Disk); err != nil {
		return err
	}
	return catalog.Probe(ctx, machine.Disk.URL)
}
