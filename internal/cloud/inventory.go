package cloud

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"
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
	// ExpiresAt is zero unless every resource that slipway made says when the cluster may go.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// OnlyVolumes reports whether the cluster has been deleted, and these were kept.
func (f Found) OnlyVolumes() bool {
	return !slices.ContainsFunc(f.Resources, func(r Resource) bool { return r.Kind != Volume })
}

// ExpireVolumes gives the cluster's volumes the label that only its other resources have had so far.
func (c Cluster) ExpireVolumes(ctx context.Context) error {
	volumes, err := c.list(ctx, c.selector(), Volume)
	if err != nil {
		return err
	}
	return together(each(volumes, func(volume Resource) func() error {
		volume.labels[LabelExpires] = strconv.FormatInt(time.Now().Unix(), 10)
		return func() error { return explain(c.relabel(ctx, volume, volume.labels), "label %s", volume) }
	})...)
}

// expiry is the latest that the labels give. One without a label means that a change to the key was cut short.
func (f Found) expiry() (at time.Time) {
	for _, r := range f.Resources {
		if r.Kind == Volume && !f.OnlyVolumes() {
			continue
		}
		seconds, err := strconv.ParseInt(r.labels[LabelExpires], 10, 64)
		if err != nil {
			return time.Time{}
		}
		if labelled := time.Unix(seconds, 0).UTC(); labelled.After(at) {
			at = labelled
		}
	}
	return at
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
	for i, found := range clusters {
		clusters[i].ExpiresAt = found.expiry()
	}
	slices.SortFunc(clusters, func(a, b Found) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return clusters, nil
}
