package cloud

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
)

// ServerType is a server type as one location offers it.
type ServerType struct {
	Name     string
	Location string
	Arch     catalog.Arch
	Cores    int
	MemoryGB float32
	DiskGB   int
	InStock  bool
	Monthly  float64
}

// Offer is what Hetzner sells to the project.
type Offer struct {
	// zones are keyed by location.
	zones map[string]string
	// types are cheapest first.
	types []ServerType
}

var architectures = map[hcloud.Architecture]catalog.Arch{hcloud.ArchitectureX86: catalog.AMD64, hcloud.ArchitectureARM: catalog.ARM64}

// Offer reads the locations and the server types that can be ordered.
func (p *Project) Offer(ctx context.Context) (Offer, error) {
	var locations []*hcloud.Location
	var types []*hcloud.ServerType
	if err := together(
		func() (err error) { locations, err = p.api.Location.All(ctx); return explain(err, "list locations") },
		func() (err error) { types, err = p.api.ServerType.All(ctx); return explain(err, "list server types") },
	); err != nil {
		return Offer{}, err
	}
	offer := Offer{zones: map[string]string{}}
	for _, location := range locations {
		offer.zones[location.Name] = string(location.NetworkZone)
	}
	for _, t := range types {
		for _, at := range t.Locations {
			if !at.IsDeprecated() || at.UnavailableAfter().After(time.Now()) {
				offer.types = append(offer.types, offered(t, at))
			}
		}
	}
	slices.SortStableFunc(offer.types, func(a, b ServerType) int { return cmp.Compare(a.Monthly, b.Monthly) })
	return offer, nil
}

func offered(t *hcloud.ServerType, at hcloud.ServerTypeLocation) ServerType {
	offer := ServerType{
		Name: t.Name, Location: at.Location.Name, Arch: architectures[t.Architecture],
		Cores: t.Cores, MemoryGB: t.Memory, DiskGB: t.Disk, InStock: at.Available,
	}
	for _, price := range t.Pricings {
		if price.Location.Name == offer.Location {
			offer.Monthly = amount(price.Monthly.Net)
		}
	}
	return offer
}

// Zone returns a location's network zone.
func (o Offer) Zone(location string) (string, error) {
	if zone, ok := o.zones[location]; ok {
		return zone, nil
	}
	known := slices.Sorted(maps.Keys(o.zones))
	return "", fault.Permanentf("Set location to one of "+strings.Join(known, ", ")+".", "Hetzner has no location %q", location)
}

// Sold returns the server types of these names at these locations, by name and then by location.
func (o Offer) Sold(names, locations []string) []ServerType {
	var sold []ServerType
	for _, name := range names {
		for _, location := range locations {
			if i := slices.IndexFunc(o.types, func(t ServerType) bool { return t.Name == name && t.Location == location }); i >= 0 {
				sold = append(sold, o.types[i])
			}
		}
	}
	return sold
}

// Lacks explains that no server of these types can be had at these locations.
func (o Offer) Lacks(names, locations []string) error {
	var inStock []string
	for _, t := range o.types {
		if t.InStock && slices.Contains(locations, t.Location) && !slices.Contains(inStock, t.Name) {
			inStock = append(inStock, t.Name)
		}
	}
	problem := "server type %s is out of stock in %s"
	if len(o.Sold(names, locations)) == 0 {
		problem = `Hetzner sells no server type "%s" in %s`
	}
	return fault.Permanentf("Choose another location, or a type that is in stock there: "+cmp.Or(strings.Join(inStock, ", "), "none")+".",
		problem, strings.Join(names, " or "), strings.Join(locations, " or "))
}

// Cheapest returns the cheapest server type in stock with at least this much, anywhere in a network zone.
func (o Offer) Cheapest(zone string, cores int, memoryGB float32) (ServerType, error) {
	for _, t := range o.types {
		if o.zones[t.Location] == zone && t.InStock && t.Cores >= cores && t.MemoryGB >= memoryGB {
			return t, nil
		}
	}
	return ServerType{}, fault.Permanentf(stockAdvice, "no server type with %d cores and %g GB is in stock in %s", cores, memoryGB, zone)
}

// Image is a Hetzner image or snapshot.
type Image struct {
	ID     int64
	DiskGB float32
}

// Image finds an image by name, or a snapshot by ID, for an architecture.
func (p *Project) Image(ctx context.Context, name string, arch catalog.Arch) (Image, error) {
	architecture := hcloud.ArchitectureX86
	if arch == catalog.ARM64 {
		architecture = hcloud.ArchitectureARM
	}
	var image *hcloud.Image
	var err error
	if id, notID := strconv.ParseInt(name, 10, 64); notID == nil {
		image, _, err = p.api.Image.GetByID(ctx, id)
	} else {
		image, _, err = p.api.Image.GetByNameAndArchitecture(ctx, name, architecture)
	}
	if err != nil {
		return Image{}, explain(err, "look for image %s", name)
	}
	if image == nil || image.Architecture != architecture || image.Status != hcloud.ImageStatusAvailable {
		return Image{}, fault.Permanentf("Set os.image to a Hetzner image such as ubuntu-24.04, to a snapshot's ID, or to an image in the catalog such as fedora-coreos.",
			"neither Hetzner nor the catalog has an image %q for %s", name, arch)
	}
	return Image{ID: image.ID, DiskGB: image.DiskSize}, nil
}

// maxPlacementGroups is Hetzner's limit for a project.
const maxPlacementGroups = 50

// Needs is what a cluster is about to make.
type Needs struct {
	Servers, PlacementGroups []string
	Roles                    []spec.Role
	// LoadBalancer is the location of one, if it needs one.
	LoadBalancer string
}

// CheckRoom refuses a cluster whose name, or a name that it needs, is taken, and one that passes a fixed limit.
func (c Cluster) CheckRoom(ctx context.Context, needs Needs) error {
	others, err := c.list(ctx, LabelID+"!="+c.ID, madeKinds...)
	if err != nil {
		return err
	}
	wanted := map[Kind][]string{
		Server: needs.Servers, PlacementGroup: needs.PlacementGroups, Firewall: each(needs.Roles, c.firewallName),
		Network: {c.Name}, SSHKey: {c.Name},
	}
	if needs.LoadBalancer != "" {
		wanted[LoadBalancer] = []string{c.loadBalancerName(needs.LoadBalancer)}
	}
	groups := len(needs.PlacementGroups)
	for _, other := range others {
		if other.labels[LabelCluster] == c.Name || slices.Contains(wanted[other.Kind], other.Name) {
			return nameTaken(other.Kind, other.Name)
		}
		if other.Kind == PlacementGroup {
			groups++
		}
	}
	if groups > maxPlacementGroups {
		return fault.Permanentf("Use fewer pools, or another project.",
			"the project would have %d placement groups, and Hetzner allows %d", groups, maxPlacementGroups)
	}
	return nil
}
