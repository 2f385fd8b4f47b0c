package cloud

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// Resources returns all that the cluster has in the project, with what its links lead to.
func (c Cluster) Resources(ctx context.Context, links Links) ([]Resource, error) {
	var labelled, balancers []Resource
	if err := together(
		func() (err error) { labelled, err = c.list(ctx, c.selector(), labelledKinds...); return err },
		func() (err error) { balancers, err = c.controllerLoadBalancers(ctx, links.ServiceUIDs); return err },
	); err != nil {
		return nil, err
	}
	all := slices.Concat(labelled, balancers)
	volumes := slices.Clone(links.Volumes)
	for _, r := range labelled {
		all, volumes = append(all, r.parts...), append(volumes, r.volumes...)
	}
	for _, id := range volumes {
		if slices.ContainsFunc(all, func(r Resource) bool { return r.Kind == Volume && r.ID == id }) {
			continue
		}
		volume, _, err := c.api.Volume.GetByID(ctx, id)
		if err != nil {
			return nil, explain(err, "read volume %d", id)
		}
		if volume != nil {
			all = append(all, volumeResource(volume))
		}
	}
	return all, nil
}

// Found is a cluster as its labels show it.
type Found struct {
	Name      string     `json:"name"`
	ID        string     `json:"id"`
	Resources []Resource `json:"resources"`
}

// Clusters returns every cluster that has anything in the project.
func (p *Project) Clusters(ctx context.Context) ([]Found, error) {
	resources, err := p.list(ctx, LabelID, labelledKinds...)
	if err != nil {
		return nil, err
	}
	var clusters []Found
	index := map[string]int{}
	for _, r := range resources {
		id := r.labels[LabelID]
		if _, seen := index[id]; !seen {
			index[id] = len(clusters)
			clusters = append(clusters, Found{Name: r.labels[LabelCluster], ID: id})
		}
		clusters[index[id]].Resources = append(clusters[index[id]].Resources, r)
	}
	slices.SortFunc(clusters, func(a, b Found) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return clusters, nil
}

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

func amount(decimal string) float64 {
	value, _ := strconv.ParseFloat(decimal, 64)
	return value
}
