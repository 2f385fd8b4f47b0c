package spec

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// decode fills target from a node, as the target's type says. An empty node leaves the default.
func (r *report) decode(n *node, p path, target reflect.Value) {
	if n.kind == empty {
		return
	}
	if target.Kind() == reflect.Pointer {
		target.Set(withDefaults(target.Type().Elem()).Addr())
		target = target.Elem()
	}
	r.positions[p] = n.position
	if want := kindOf(target.Type()); n.kind != want {
		r.unreadable(n, p, fmt.Errorf("must be %s, not %s", describe(target.Type()), n.kind))
		return
	}
	switch {
	case n.kind == scalar:
		if err := setScalar(target, n.text); err != nil {
			r.unreadable(n, p, err)
		}
	case n.kind == list:
		r.decodeList(n, p, target)
	case target.Kind() == reflect.Map:
		r.decodeMap(n, p, target)
	default:
		r.decodeStruct(n, p, target)
	}
}

func (r *report) unreadable(n *node, p path, err error) {
	r.addAt(n.position, p, "%v", err)
	r.unread[p] = true
}

func (r *report) decodeStruct(n *node, p path, target reflect.Value) {
	keys, fields := keysOf(target.Type())
	seen := map[string]position{}
	var misspelt []string
	for _, e := range n.entries {
		key, err := keys.choose("key", e.key.text)
		if err != nil {
			r.addAt(e.key.position, p.key(e.key.text), "%v", err)
			misspelt = append(misspelt, key)
			continue
		}
		if r.repeated(seen, key, e.key.position, p) {
			continue
		}
		field := target.FieldByIndex(fields[key].Index)
		r.decode(e.value, p.key(key), field)
		if fields[key].Tag.Get("case") == "lower" {
			toLower(field)
		}
	}
	for _, key := range misspelt {
		if _, given := seen[key]; !given {
			r.unread[p.key(key)] = true
		}
	}
}

// toLower changes a string, or each string of a list.
func toLower(value reflect.Value) {
	if value.Kind() == reflect.String {
		value.SetString(strings.ToLower(value.String()))
		return
	}
	for _, item := range value.Seq2() {
		toLower(item)
	}
}

func (r *report) decodeMap(n *node, p path, target reflect.Value) {
	seen := map[string]position{}
	for _, e := range n.entries {
		if r.repeated(seen, e.key.text, e.key.position, p) {
			continue
		}
		value := withDefaults(target.Type().Elem())
		r.decode(e.value, p.key(e.key.text), value)
		// The key is as much the user's own as its value, so problems point at the pair's start.
		r.positions[p.key(e.key.text)] = e.key.position
		if target.IsNil() {
			target.Set(reflect.MakeMap(target.Type()))
		}
		target.SetMapIndex(reflect.ValueOf(e.key.text), value)
	}
}

func (r *report) repeated(seen map[string]position, key string, at position, section path) bool {
	first, repeated := seen[key]
	if repeated {
		r.addAt(at, section.key(key), "is already set on line %d; remove one of the two", first.line)
	} else {
		seen[key] = at
	}
	return repeated
}

func (r *report) decodeList(n *node, p path, target reflect.Value) {
	for i, item := range n.items {
		value := withDefaults(target.Type().Elem())
		if item.kind == empty {
			r.unreadable(item, p.item(i), errors.New("is empty; fill it in or remove it"))
		}
		r.decode(item, p.item(i), value)
		target.Set(reflect.Append(target, value))
	}
}

func setScalar(target reflect.Value, text string) error {
	if reader, ok := target.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return reader.UnmarshalText([]byte(text))
	}
	switch value := target.Interface().(type) {
	case enum:
		choice, err := value.choices().choose("value", text)
		if err != nil {
			return err
		}
		target.SetString(choice)
	case string:
		target.SetString(text)
	case int:
		// Some JSON writers add ".0" to every number.
		number, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 32)
		if errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%s is out of range", quote(text))
		} else if err != nil {
			return fmt.Errorf("must be a whole number, not %s", quote(text))
		}
		target.SetInt(number)
	case bool:
		truth, ok := truths[strings.ToLower(text)]
		if !ok {
			return fmt.Errorf("must be true or false, not %s", quote(text))
		}
		target.SetBool(truth)
	default:
		panic("spec: no decoder for " + target.Type().String())
	}
	return nil
}

var truths = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// withDefaults is a new value that has the defaults from its fields' tags.
func withDefaults(t reflect.Type) reflect.Value {
	value := reflect.New(t).Elem()
	if t.Kind() != reflect.Struct {
		return value
	}
	for field, target := range value.Fields() {
		target.Set(withDefaults(field.Type))
		if text, ok := field.Tag.Lookup("default"); ok {
			if err := setScalar(target, text); err != nil {
				panic(fmt.Sprintf("spec: default of %s.%s: %v", t, field.Name, err))
			}
		}
	}
	return value
}

// keysOf is a section's keys, and the field behind each that is built.
func keysOf(t reflect.Type) (choices, map[string]reflect.StructField) {
	keys, fields := choices{later: laterKeys[t]}, map[string]reflect.StructField{}
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys.built = append(keys.built, key)
		fields[key] = field
	}
	return keys, fields
}

// isText reports whether the type is written as a single value, whatever parts it has.
func isText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func kindOf(t reflect.Type) kind {
	if isText(t) {
		return scalar
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return section
	case reflect.Slice:
		return list
	default:
		return scalar
	}
}

func describe(t reflect.Type) string {
	if t == reflect.TypeFor[Taint]() {
		return "one word such as dedicated=web:NoSchedule"
	}
	if t == reflect.TypeFor[Secret]() {
		return "{env: NAME} or {file: PATH}, as no secret may stand in the file"
	}
	if t.Kind() != reflect.Struct || isText(t) {
		return string(kindOf(t))
	}
	keys, _ := keysOf(t)
	return fmt.Sprintf("%s (%s)", section, keys)
}
