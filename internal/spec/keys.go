package spec

import "reflect"

// Keys lists the path of every key that holds a value, such as pools.autoscale.min, in the types' order.
// A list of values, or a section with keys of the user's own such as labels, is one key.
func Keys() []string { return leafKeys("", reflect.TypeFor[Cluster]()) }

func leafKeys(p path, t reflect.Type) []string {
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		return leafKeys(p, t.Elem())
	}
	if isValue(t) {
		return []string{string(p)}
	}
	var leaves []string
	keys, fields := keysOf(t)
	for _, key := range keys.built {
		leaves = append(leaves, leafKeys(p.key(key), fields[key].Type)...)
	}
	return leaves
}

// isValue reports whether a key of this type holds one setting, and no keys that are settings themselves.
func isValue(t reflect.Type) bool {
	return t.Kind() != reflect.Struct || isText(t) || t == reflect.TypeFor[Secret]()
}
