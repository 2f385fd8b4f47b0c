package hetzner

import "github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

const (
	maxServersPerGroup  = 10
	maxGroupsPerProject = 50
)

type placementGroup struct{ record }

func (*placementGroup) kind() string { return "placement_group" }

func (g *placementGroup) servers() []*server {
	return keep(held[*server](g.project), func(s *server) bool { return s.group == g })
}

func (g *placementGroup) schema() schema.PlacementGroup {
	return schema.PlacementGroup{ID: g.id, Name: g.name, Labels: g.labels, Created: g.created, Type: "spread", Servers: each(g.servers(), idOf)}
}

func (g *placementGroup) wire() any { return g.schema() }

func createPlacementGroup(c *call, request schema.PlacementGroupCreateRequest) (reply, error) {
	c.requireOneOf("type", request.Type, "spread")
	r, err := newRecord[*placementGroup](c, request.Name, request.Labels)
	if err != nil {
		return reply{}, err
	}
	if len(held[*placementGroup](c.project)) >= maxGroupsPerProject {
		return reply{}, limitExceeded("placement_group")
	}
	g := &placementGroup{r}
	c.add(g)
	return created(envelope{"placement_group": g.wire(), "action": nil})
}

func deletePlacementGroup(c *call, g *placementGroup, body noBody) (reply, error) {
	if len(g.servers()) > 0 {
		return reply{}, refuse("resource_in_use", "placement group %d still has servers", g.id)
	}
	return discard(c, g, body)
}
