package hetzner

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// What Hetzner sells. Prices are net euros a month, near those of late 2026,
// and here the same in every location.

const (
	vatPercent      = 19
	hoursPerMonth   = 624 // after which the monthly price caps the hourly one
	includedTraffic = 20 << 40
)

var locations = []schema.Location{
	{ID: 1, Name: "fsn1", Description: "Falkenstein DC Park 1", Country: "DE", City: "Falkenstein", Latitude: 50.48, Longitude: 12.37, NetworkZone: "eu-central"},
	{ID: 2, Name: "nbg1", Description: "Nuremberg DC Park 1", Country: "DE", City: "Nuremberg", Latitude: 49.45, Longitude: 11.08, NetworkZone: "eu-central"},
	{ID: 3, Name: "hel1", Description: "Helsinki DC Park 1", Country: "FI", City: "Helsinki", Latitude: 60.17, Longitude: 24.94, NetworkZone: "eu-central"},
	{ID: 4, Name: "ash", Description: "Ashburn, VA", Country: "US", City: "Ashburn, VA", Latitude: 39.05, Longitude: -77.49, NetworkZone: "us-east"},
	{ID: 5, Name: "hil", Description: "Hillsboro, OR", Country: "US", City: "Hillsboro, OR", Latitude: 45.54, Longitude: -122.95, NetworkZone: "us-west"},
	{ID: 6, Name: "sin", Description: "Singapore", Country: "SG", City: "Singapore", Latitude: 1.28, Longitude: 103.83, NetworkZone: "ap-southeast"},
}

// line is a family of server types.
type line struct {
	category, cpu, architecture string
	// sold and retired list locations. A retired type is still shown there, but cannot be ordered.
	sold, retired string
	sizes         []size
}

type size struct {
	name                string
	cores, memory, disk int
	monthly             float64
}

var serverTypes = buildServerTypes([]line{
	{"cost_optimized", "shared", "x86", "fsn1 nbg1 hel1", "", []size{
		{"cx23", 2, 4, 40, 5.49}, {"cx33", 4, 8, 80, 8.49}, {"cx43", 8, 16, 160, 15.99}, {"cx53", 16, 32, 320, 29.49},
	}},
	{"cost_optimized", "shared", "arm", "fsn1 nbg1 hel1", "", []size{
		{"cax11", 2, 4, 40, 5.99}, {"cax21", 4, 8, 80, 10.49}, {"cax31", 8, 16, 160, 20.99}, {"cax41", 16, 32, 320, 40.99},
	}},
	{"regular_purpose", "shared", "x86", "fsn1 nbg1 hel1 sin", "", []size{
		{"cpx02", 1, 1, 20, 5.99}, {"cpx12", 1, 2, 40, 11.49}, {"cpx22", 2, 4, 80, 19.49}, {"cpx32", 4, 8, 160, 35.49},
		{"cpx42", 8, 16, 320, 69.49}, {"cpx52", 12, 24, 480, 100.49}, {"cpx62", 16, 32, 640, 129.99},
	}},
	{"regular_purpose", "shared", "x86", "ash hil", "fsn1 nbg1 hel1 sin", []size{
		{"cpx11", 2, 2, 40, 17.49}, {"cpx21", 3, 4, 80, 31.99}, {"cpx31", 4, 8, 160, 62.49},
		{"cpx41", 8, 16, 240, 120.49}, {"cpx51", 16, 32, 360, 237.99},
	}},
	{"general_purpose", "dedicated", "x86", "fsn1 nbg1 hel1 ash hil sin", "", []size{
		{"ccx13", 2, 8, 80, 42.99}, {"ccx23", 4, 16, 160, 85.99}, {"ccx33", 8, 32, 240, 138.49},
		{"ccx43", 16, 64, 360, 275.99}, {"ccx53", 32, 128, 600, 533.49}, {"ccx63", 48, 192, 960, 853.49},
	}},
})

var retirement = &schema.DeprecationInfo{
	Announced:        time.Date(2025, time.October, 16, 0, 0, 0, 0, time.UTC),
	UnavailableAfter: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC),
}

var loadBalancerTypes = []schema.LoadBalancerType{
	newLoadBalancerType(1, "lb11", 5, 25, 10_000, 7.49),
	newLoadBalancerType(2, "lb21", 15, 75, 20_000, 21.49),
	newLoadBalancerType(3, "lb31", 30, 150, 40_000, 42.99),
}

var images = slices.Concat(
	newImages("debian-12", 114690387, 114690389),
	newImages("ubuntu-24.04", 161547269, 161547270),
	newImages("debian-13", 310554929, 310557660),
	newImages("ubuntu-26.04", 387894169, 387894171),
)

// serverTypeByID returns a type as it is before any fault.
func serverTypeByID(id int64) schema.ServerType {
	found, _ := first(serverTypes, func(t schema.ServerType) bool { return t.ID == id })
	return found
}

func buildServerTypes(lines []line) (types []schema.ServerType) {
	for _, l := range lines {
		for _, s := range l.sizes {
			types = append(types, l.serverType(int64(101+len(types)), s))
		}
	}
	return types
}

func (l line) serverType(id int64, s size) schema.ServerType {
	t := schema.ServerType{
		ID: id, Name: s.name, Description: strings.ToUpper(s.name), Category: l.category,
		Cores: s.cores, Memory: float32(s.memory), Disk: s.disk,
		StorageType: "local", CPUType: l.cpu, Architecture: l.architecture,
	}
	for _, location := range locations {
		offer := schema.ServerTypeLocation{ID: location.ID, Name: location.Name}
		switch {
		case slices.Contains(strings.Fields(l.sold), location.Name):
			offer.Available = true
		case slices.Contains(strings.Fields(l.retired), location.Name):
			offer.Deprecation = retirement
		default:
			continue
		}
		t.Locations = append(t.Locations, offer)
		t.Prices = append(t.Prices, priceIn(location, s.monthly))
	}
	return t
}

func newLoadBalancerType(id int64, name string, services, targets, connections int, monthly float64) schema.LoadBalancerType {
	return schema.LoadBalancerType{
		ID: id, Name: name, Description: strings.ToUpper(name),
		MaxServices: services, MaxTargets: targets, MaxConnections: connections, MaxAssignedCertificates: 2 * services,
		Prices: each(locations, func(location schema.Location) schema.PricingLoadBalancerTypePrice {
			return schema.PricingLoadBalancerTypePrice(priceIn(location, monthly))
		}),
	}
}

func newImages(name string, x86ID, armID int64) []schema.Image {
	flavor, version, _ := strings.Cut(name, "-")
	x86 := schema.Image{
		ID: x86ID, Architecture: "x86", Name: &name, Description: name, Type: "system", Status: "available",
		OSFlavor: flavor, OSVersion: &version, DiskSize: 5, RapidDeploy: true, Labels: map[string]string{},
		Created: new(time.Date(2026, time.May, 18, 0, 0, 0, 0, time.UTC)),
	}
	arm := x86
	arm.ID, arm.Architecture = armID, "arm"
	return []schema.Image{x86, arm}
}

func priceIn(location schema.Location, monthly float64) schema.PricingServerTypePrice {
	return schema.PricingServerTypePrice{
		Location: location.Name, PriceHourly: price(monthly / hoursPerMonth), PriceMonthly: price(monthly),
		IncludedTraffic: includedTraffic, PricePerTBTraffic: price(1),
	}
}

func price(net float64) schema.Price {
	decimal := func(amount float64) string { return strconv.FormatFloat(amount, 'f', 4, 64) }
	return schema.Price{Net: decimal(net), Gross: decimal(net * (100 + vatPercent) / 100)}
}
