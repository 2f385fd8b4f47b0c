package hetzner

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"
)

// Hetzner's labels and selectors are those of Kubernetes, without < and >.

func (c *call) requireLabels(set map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		c.require(len(content.IsLabelKey(key)) == 0, "labels", "key %q is not valid", key)
		c.require(!strings.HasPrefix(key, "hetzner.cloud/"), "labels", "key %q has a reserved prefix", key)
		c.require(len(content.IsLabelValue(set[key])) == 0, "labels", "value %q is not valid", set[key])
	}
}

// selector is a label selector. The zero selector matches nothing.
type selector struct {
	text   string
	parsed labels.Selector
}

func (c *call) parseSelector(text string) selector {
	parsed, err := labels.Parse(text)
	if err != nil || text == "" || strings.ContainsAny(text, "<>") {
		c.require(false, "label_selector", "%q is not a label selector", text)
		return selector{}
	}
	return selector{text: text, parsed: parsed}
}

func (s selector) matches(set map[string]string) bool {
	return s.parsed != nil && s.parsed.Matches(labels.Set(set))
}

// serverSet is how firewalls and load balancers name servers: one by ID, or all that match a selector.
type serverSet struct {
	server   *server
	selector selector
}

func (set serverSet) contains(s *server) bool {
	return set.server == s || set.selector.matches(s.labels)
}

// isGone reports whether the set names a server that has been deleted since.
func (set serverSet) isGone() bool {
	return set.server != nil && !slices.Contains(held[*server](set.server.project), set.server)
}

func (set serverSet) equals(other serverSet) bool {
	return set.server == other.server && set.selector.text == other.selector.text
}

// serverSetWire is a serverSet in requests and answers.
type serverSetWire struct {
	Type          string        `json:"type"`
	Server        *serverWireID `json:"server,omitempty"`
	LabelSelector *selectorWire `json:"label_selector,omitempty"`
}

type serverWireID struct {
	ID int64  `json:"id"`
	IP string `json:"ip,omitempty"` // load balancer targets only
}

type selectorWire struct {
	Selector string `json:"selector"`
}

func (c *call) parseServerSet(wire serverSetWire) (serverSet, error) {
	switch {
	case wire.Type == "server" && wire.Server != nil && wire.Server.IP == "" && wire.LabelSelector == nil:
		s, err := byID[*server](c.project, wire.Server.ID)
		return serverSet{server: s}, err
	case wire.Type == "label_selector" && wire.LabelSelector != nil && wire.Server == nil:
		set := serverSet{selector: c.parseSelector(wire.LabelSelector.Selector)}
		return set, c.invalid()
	default:
		return serverSet{}, invalid("type", "must be server with a server's id, or label_selector with a selector")
	}
}

func (set serverSet) wire() serverSetWire {
	if set.server != nil {
		return serverSetWire{Type: "server", Server: &serverWireID{ID: set.server.id}}
	}
	return serverSetWire{Type: "label_selector", LabelSelector: &selectorWire{Selector: set.selector.text}}
}
