package preflight

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

func (p *preflight) pinFiles(ctx context.Context, architectures map[catalog.Arch]bool) error {
	distribution, err := distributionIn(p.catalog, p.cluster)
	if err != nil {
		return err
	}
	p.pins.IgnorePreflightErrors = distribution.IgnorePreflightErrors
	if !p.cluster.Keys.Exist() {
		p.pins.EtcdImageTag = distribution.EtcdImageTag
	}
	resolved, err := resolveFiles(ctx, distribution, p.traits.Files, p.pins.Release, architectures)
	if err != nil {
		return err
	}
	for arch, files := range resolved {
		for name, download := range files {
			if old := p.pins.Files[arch][name]; old.URL == download.URL && old.SHA256 != download.SHA256 {
				return fault.Permanentf("Find out why before you add a node.", "the published checksum of %s is no longer the one that the cluster was built with", old.URL)
			}
		}
		p.pins.Files[arch] = files
	}
	return nil
}

func distributionIn(all catalog.Catalog, c state.Cluster) (catalog.Distribution, error) {
	return catalog.Entry(all.Distributions, "distribution", string(c.Spec.Kubernetes.Distribution))
}

// resolveFiles finds a release's files and their checksums, and checks that each can be had.
func resolveFiles(ctx context.Context, d catalog.Distribution, names []string, release string, architectures map[catalog.Arch]bool) (map[catalog.Arch]map[string]catalog.Download, error) {
	resolved := map[catalog.Arch]map[string]catalog.Download{}
	var mu sync.Mutex
	lookups, ctx := errgroup.WithContext(ctx)
	for arch := range architectures {
		files := map[string]catalog.Download{}
		resolved[arch] = files
		for _, name := range names {
			lookups.Go(func() error {
				file, err := catalog.Entry(d.Files, "file", name)
				if err != nil {
					return err
				}
				download, err := file.Resolve(ctx, release, arch)
				if err != nil {
					return err
				}
				mu.Lock()
				files[name] = download
				mu.Unlock()
				return catalog.Probe(ctx, download.URL)
			})
		}
	}
	return resolved, lookups.Wait()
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
