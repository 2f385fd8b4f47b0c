package spec

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// kind is a node's shape, in the words of an error message.
type kind string

const (
	empty   kind = "nothing"
	scalar  kind = "a single value"
	list    kind = "a list"
	section kind = "a section of keys"
)

// node is a value in the file, with aliases and merges resolved. A scalar stays the text that
// was written, since only its field knows whether 1.30 is a number.
type node struct {
	position
	kind    kind
	text    string
	items   []*node
	entries []entry
	// size counts this node and all below it.
	size int
}

type entry struct{ key, value *node }

// treeBuilder turns YAML's syntax into nodes. Aliases share a node, so they cost nothing here.
type treeBuilder struct {
	anchors map[string]*node
	depth   int
}

func newTreeBuilder() *treeBuilder { return &treeBuilder{anchors: map[string]*node{}} }

func (b *treeBuilder) build(syntax ast.Node) (*node, error) {
	if syntax == nil {
		return &node{kind: empty, size: 1}, nil
	}
	n := &node{position: positionOf(syntax.GetToken()), size: 1}
	b.depth++
	defer func() { b.depth-- }()
	if b.depth > maxDepth {
		return nil, tooDeep(n.position)
	}

	switch syntax := syntax.(type) {
	case *ast.AnchorNode:
		value, err := b.build(syntax.Value)
		b.anchors[syntax.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := syntax.Value.GetToken().Value
		if value, ok := b.anchors[name]; ok {
			return value, nil
		}
		return nil, n.refuse("no anchor %s is complete before this alias", quote(name))
	case *ast.TagNode:
		if tag := syntax.Start.Value; !slices.Contains([]string{"!!str", "!!int", "!!bool", "!!map", "!!seq"}, tag) {
			return nil, n.refuse("the tag %s has no meaning here; write the value itself", quote(tag))
		}
		return b.build(syntax.Value)
	case *ast.MappingKeyNode:
		return b.build(syntax.Value)
	case *ast.MappingNode:
		return n, b.fillSection(n, syntax.Values)
	case *ast.SequenceNode:
		return n, b.fillList(n, syntax.Values)
	case *ast.NullNode:
		n.kind = empty
	case *ast.LiteralNode:
		n.setText(syntax.Value.Value)
	case ast.ScalarNode:
		n.setText(syntax.GetToken().Value)
	default:
		return nil, n.refuse("expected a value, a list or a section of keys")
	}
	return n, nil
}

func (n *node) setText(text string) {
	n.kind, n.text = scalar, strings.TrimSpace(text)
	if n.text == "" {
		n.kind = empty
	}
}

// child builds a node that counts towards its parent's size.
func (b *treeBuilder) child(parent *node, syntax ast.Node) (*node, error) {
	child, err := b.build(syntax)
	if err != nil {
		return nil, err
	}
	if parent.size += child.size; parent.size > maxValues {
		return nil, parent.refuse("the file has more than %d values, with its aliases written out", maxValues)
	}
	return child, nil
}

func (b *treeBuilder) fillList(n *node, items []ast.Node) error {
	n.kind = list
	for _, syntax := range items {
		item, err := b.child(n, syntax)
		if err != nil {
			return err
		}
		n.items = append(n.items, item)
	}
	return nil
}

func (b *treeBuilder) fillSection(n *node, pairs []*ast.MappingValueNode) error {
	n.kind = section
	if len(pairs) > 0 {
		n.position = positionOf(pairs[0].Key.GetToken())
	}
	var merged []*node
	for _, pair := range pairs {
		key, err := b.build(pair.Key)
		if err != nil {
			return err
		}
		value, err := b.child(n, pair.Value)
		switch {
		case err != nil:
			return err
		case key.kind != scalar:
			return key.refuse("a key must be a word, not %s", key.kind)
		case !pair.Key.IsMergeKey():
			n.entries = append(n.entries, entry{key, value})
		case value.kind == list:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	return n.merge(merged)
}

// merge adds the keys that n lacks, from the first source that has each.
func (n *node) merge(sources []*node) error {
	for _, source := range sources {
		if source.kind != section {
			return n.refuse("<< merges sections of keys, not %s", source.kind)
		}
		present := n.entries
		for _, inherited := range source.entries {
			if !slices.ContainsFunc(present, func(e entry) bool { return e.key.text == inherited.key.text }) {
				n.entries = append(n.entries, inherited)
			}
		}
	}
	return nil
}
