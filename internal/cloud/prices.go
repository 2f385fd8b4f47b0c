package cloud

import (
	"context"
	"math"
	"net/http"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/internal/state"
)

// Prices is Hetzner's price list for the project.
type Prices struct{ list schema.Pricing }

// Prices reads the price list. It takes the wire form, as the library's own conversion can panic on it.
func (p *Project) Prices(ctx context.Context) (Prices, error) {
	req, err := p.api.NewRequest(ctx, http.MethodGet, "/pricing", nil)
	if err != nil {
		return Prices{}, err
	}
	var answer schema.PricingGetResponse
	_, err = p.api.Do(req, &answer)
	return Prices{answer.Pricing}, explain(err, "read the prices")
}

// Currency is that of every price.
func (p Prices) Currency() string { return p.list.Currency }

// Monthly is a resource's list price for a month, before tax. It is zero for what is free.
func (p Prices) Monthly(r Resource) float64 {
	switch r.Kind {
	case Volume:
		return amount(p.list.Volume.PricePerGBPerMonth.Net) * float64(r.SizeGB)
	case Server:
		for _, t := range p.list.ServerTypes {
			for _, price := range t.Prices {
				if t.Name == r.Type && price.Location == r.Location {
					return amount(price.PriceMonthly.Net)
				}
			}
		}
	case LoadBalancer:
		for _, t := range p.list.LoadBalancerTypes {
			for _, price := range t.Prices {
				if t.Name == r.Type && price.Location == r.Location {
					return amount(price.PriceMonthly.Net)
				}
			}
		}
	case PrimaryIP:
		for _, t := range p.list.PrimaryIPs {
			for _, price := range t.Prices {
				if t.Type == r.Type && price.Location == r.Location {
					return amount(price.PriceMonthly.Net)
				}
			}
		}
	}
	return 0
}

// OfCluster is the monthly price of these servers with their addresses, and of an API load balancer at each location.
func (p Prices) OfCluster(servers []state.Offer, loadBalancers ...string) float64 {
	total := 0.0
	for _, server := range servers {
		total += p.Monthly(Resource{Kind: Server, Type: server.Type, Location: server.Location})
		total += p.Monthly(Resource{Kind: PrimaryIP, Type: "ipv4", Location: server.Location})
	}
	for _, location := range loadBalancers {
		total += p.Monthly(Resource{Kind: LoadBalancer, Type: loadBalancerType, Location: location})
	}
	return Cents(total)
}

// Cents rounds an amount.
func Cents(amount float64) float64 { return math.Round(amount*100) / 100 }

func amount(decimal string) float64 {
	value, _ := strconv.ParseFloat(decimal, 64)
	return value
}
