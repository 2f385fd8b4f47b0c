package preflight

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

func (p *preflight) pinRelease(ctx context.Context, architectures map[catalog.Arch]bool) error {
	wanted := p.cluster.Spec.Kubernetes
	distribution, err := catalog.Entry(p.catalog.Distributions, "distribution", string(wanted.Distribution))
	if err != nil {
		return err
	}
	if p.pins.Release, err = distribution.Release(wanted.Version); err != nil {
		return err
	}
	p.pins.IgnorePreflightErrors = distribution.IgnorePreflightErrors
	lookups, ctx := errgroup.WithContext(ctx)
	for arch := range architectures {
		files := map[string]catalog.Download{}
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
		if t := pool.serverType; image.DiskGB > float32(t.DiskGB) {
			return fault.Permanentf("Give pool "+pool.name+" a type with a larger disk.", "image %s needs %g GB of disk, and %s has %d", name, image.DiskGB, t.Name, t.DiskGB)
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
