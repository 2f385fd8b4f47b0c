package autoscale

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// A group is the pods that an anti-affinity term or a spread constraint selects, or the users of one host port.
// Its counts make a check cost the same however many pods there are.
type group struct {
	// topologyKey is the node label whose values are the group's domains.
	topologyKey string
	selector    labels.Selector
	// members and avoiders count pods by domain.
	members, avoiders map[string]int
}

// domain is false for a node that is in none.
func (g *group) domain(node *corev1.Node) (string, bool) {
	if g.topologyKey == corev1.LabelHostname {
		return node.Name, true
	}
	value, labelled := node.Labels[g.topologyKey]
	return value, labelled
}

// clashes reports whether the pod would be near one that it avoids, or near one that avoids it.
func (p *pod) clashes(node *corev1.Node) bool {
	for _, g := range p.avoids {
		if domain, in := g.domain(node); in && g.members[domain] > 0 {
			return true
		}
	}
	for _, g := range p.is {
		if domain, in := g.domain(node); in && g.avoiders[domain] > 0 {
			return true
		}
	}
	return false
}

// surelySpreads reports whether the pod would be the first of its kind in the node's domains, which no skew forbids.
func (p *pod) surelySpreads(node *corev1.Node) bool {
	return !slices.ContainsFunc(p.spreads, func(g *group) bool {
		domain, in := g.domain(node)
		return !in || g.members[domain] > 0
	})
}

// count adds the pod to its groups' counts at a node, or with -1 takes it away.
func (p *pod) count(node *corev1.Node, change int) {
	for _, g := range p.is {
		if domain, in := g.domain(node); in {
			g.members[domain] += change
		}
	}
	for _, g := range p.avoids {
		if domain, in := g.domain(node); in {
			g.avoiders[domain] += change
		}
	}
}

// A clue is something that every member of a group has. An empty field stands for any value.
type clue struct{ namespace, key, value string }

type groups struct {
	byName map[string]*group
	// byClue saves trying every selector on every pod.
	byClue map[clue][]*group
}

func formGroups(pods []*pod) {
	all := groups{map[string]*group{}, map[clue][]*group{}}
	for _, p := range pods {
		all.declare(p)
	}
	for _, p := range pods {
		for _, namespace := range []string{p.Namespace, metav1.NamespaceAll} {
			all.enrol(p, clue{namespace: namespace})
			for key, value := range p.Labels {
				all.enrol(p, clue{namespace, key, value})
			}
		}
	}
}

func (all groups) enrol(p *pod, by clue) {
	for _, g := range all.byClue[by] {
		if g.selector.Matches(labels.Set(p.Labels)) {
			p.is = append(p.is, g)
		}
	}
}

func (all groups) declare(p *pod) {
	for _, containers := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range containers {
			for _, port := range containers[i].Ports {
				if port.HostPort != 0 {
					g, _ := all.named(fmt.Sprint(port.HostPort, "/", port.Protocol), corev1.LabelHostname)
					p.is, p.avoids = append(p.is, g), append(p.avoids, g)
				}
			}
		}
	}
	if affinity := p.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			p.avoids = append(p.avoids, all.selected(namespacesOf(p, term), term.LabelSelector, term.TopologyKey))
		}
	}
	for _, spread := range p.Spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule {
			p.spreads = append(p.spreads, all.selected([]string{p.Namespace}, spread.LabelSelector, spread.TopologyKey))
		}
	}
}

func namespacesOf(p *pod, term corev1.PodAffinityTerm) []string {
	switch {
	case term.NamespaceSelector != nil:
		// A snapshot has no namespaces' labels, so any may match.
		return []string{metav1.NamespaceAll}
	case len(term.Namespaces) > 0:
		return term.Namespaces
	}
	return []string{p.Namespace}
}

func (all groups) named(name, topologyKey string) (g *group, isNew bool) {
	if g, known := all.byName[name]; known {
		return g, false
	}
	all.byName[name] = &group{topologyKey: topologyKey, members: map[string]int{}, avoiders: map[string]int{}}
	return all.byName[name], true
}

func (all groups) selected(namespaces []string, selector *metav1.LabelSelector, topologyKey string) *group {
	g, isNew := all.named(fmt.Sprint(namespaces, topologyKey, selector), topologyKey)
	if !isNew {
		return g
	}
	var err error
	if g.selector, err = metav1.LabelSelectorAsSelector(selector); err != nil {
		return g
	}
	key, values := requiredLabel(g.selector)
	for _, namespace := range namespaces {
		for _, value := range values {
			by := clue{namespace, key, value}
			all.byClue[by] = append(all.byClue[by], g)
		}
	}
	return g
}

// requiredLabel returns a label that the selector needs to have one of some values, or else the empty clue's key and value.
func requiredLabel(selector labels.Selector) (key string, values []string) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if r.Operator() == selection.Equals || r.Operator() == selection.In {
			return r.Key(), r.ValuesUnsorted()
		}
	}
	return "", []string{""}
}
