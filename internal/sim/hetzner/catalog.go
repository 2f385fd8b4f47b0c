package hetzner

import (
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// shelf is one kind of thing that Hetzner offers to every project.
type shelf[T any] struct {
	kind  string
	items []T
	id    func(T) int64
	name  func(T) string
}

var (
	locationShelf = shelf[schema.Location]{
		"location", locations,
		func(l schema.Location) int64 { return l.ID },
		func(l schema.Location) string { return l.Name },
	}
	loadBalancerTypeShelf = shelf[schema.LoadBalancerType]{
		"load_balancer_type", loadBalancerTypes,
		func(t schema.LoadBalancerType) int64 { return t.ID },
		func(t schema.LoadBalancerType) string { return t.Name },
	}
)

func imageShelf(items []schema.Image) shelf[schema.Image] {
	return shelf[schema.Image]{
		"image", items,
		func(i schema.Image) int64 { return i.ID },
		func(i schema.Image) string { return *i.Name },
	}
}

// serverTypeShelf shows the types and the stock that are advertised now.
func (p *project) serverTypeShelf() shelf[schema.ServerType] {
	return shelf[schema.ServerType]{
		"server_type", keep(each(serverTypes, p.advertise), func(t schema.ServerType) bool { return len(t.Locations) > 0 }),
		func(t schema.ServerType) int64 { return t.ID },
		func(t schema.ServerType) string { return t.Name },
	}
}

func (s shelf[T]) find(ref schema.IDOrName) (T, bool) {
	return first(s.items, func(item T) bool { return refersTo(ref, s.id(item), s.name(item)) })
}

// order finds what a create request names, or notes the problem.
func (s shelf[T]) order(c *call, ref schema.IDOrName) T {
	item, found := s.find(ref)
	c.require(found, s.kind, "unknown %s %s", s.kind, describe(ref))
	return item
}

func (s shelf[T]) get(c *call) (reply, error) {
	item, found := s.find(schema.IDOrName{ID: c.id})
	if !found {
		return reply{}, refuse("not_found", "%s %d not found", s.kind, c.id)
	}
	return ok(envelope{s.kind: item})
}

func (s shelf[T]) list(c *call) (reply, error) {
	return page(c, plural(s.kind), where(c, s.items, filter[T]{key: "name", field: s.name}))
}

func (s shelf[T]) listSorted(c *call) (reply, error) {
	s.items = slices.Clone(s.items)
	sortItems(c, s.items, orders[T]{"id": by(s.id), "name": by(s.name)})
	return s.list(c)
}

func listServerTypes(c *call) (reply, error) { return c.serverTypeShelf().list(c) }
func getServerType(c *call) (reply, error)   { return c.serverTypeShelf().get(c) }

func listImages(c *call) (reply, error) {
	c.parameter("include_deprecated") // none is
	found := where(c, images,
		filter[schema.Image]{"architecture", func(i schema.Image) string { return i.Architecture }, []string{"x86", "arm"}},
		filter[schema.Image]{"type", func(i schema.Image) string { return i.Type }, []string{"system", "app", "snapshot", "backup"}},
		filter[schema.Image]{"status", func(i schema.Image) string { return i.Status }, []string{"available", "creating", "unavailable"}},
	)
	return imageShelf(whereLabels(c, found, func(i schema.Image) map[string]string { return i.Labels })).listSorted(c)
}

func getPricing(c *call) (reply, error) {
	return ok(envelope{"pricing": schema.Pricing{
		Currency:     "EUR",
		VATRate:      strconv.Itoa(vatPercent) + ".00",
		Image:        schema.PricingImage{PricePerGBMonth: price(0.0143)},
		Volume:       schema.PricingVolume{PricePerGBPerMonth: price(0.0572)},
		ServerBackup: schema.PricingServerBackup{Percentage: "20.00"},
		FloatingIP:   schema.PricingFloatingIP{PriceMonthly: price(3)}, //nolint:staticcheck // The OpenAPI document still requires it.
		FloatingIPs:  []schema.PricingFloatingIPType{floatingIPPrices("ipv4", 3), floatingIPPrices("ipv6", 1)},
		PrimaryIPs:   []schema.PricingPrimaryIP{primaryIPPrices("ipv4", 0.5), primaryIPPrices("ipv6", 0)},
		ServerTypes: each(c.serverTypeShelf().items, func(t schema.ServerType) schema.PricingServerType {
			return schema.PricingServerType{ID: t.ID, Name: t.Name, Prices: t.Prices}
		}),
		LoadBalancerTypes: each(loadBalancerTypes, func(t schema.LoadBalancerType) schema.PricingLoadBalancerType {
			return schema.PricingLoadBalancerType{ID: t.ID, Name: t.Name, Prices: t.Prices}
		}),
	}})
}

func primaryIPPrices(family string, monthly float64) schema.PricingPrimaryIP {
	return schema.PricingPrimaryIP{Type: family, Prices: each(locations, func(l schema.Location) schema.PricingPrimaryIPTypePrice {
		return schema.PricingPrimaryIPTypePrice{Location: l.Name, PriceHourly: price(monthly / hoursPerMonth), PriceMonthly: price(monthly)}
	})}
}

func floatingIPPrices(family string, monthly float64) schema.PricingFloatingIPType {
	return schema.PricingFloatingIPType{Type: family, Prices: each(locations, func(l schema.Location) schema.PricingFloatingIPTypePrice {
		return schema.PricingFloatingIPTypePrice{Location: l.Name, PriceMonthly: price(monthly)}
	})}
}
