package spec

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// Difference is a key whose value differs between two cluster files. An unset value is empty.
type Difference struct {
	// Key is one of Keys. Pool names the pool, for a key of one.
	Key, Pool string
	From, To  string
}

// Diff compares two cluster files. Pools are matched by name, and one that comes or goes differs in its name alone.
func Diff(from, to Cluster) []Difference {
	oldPools, newPools := from, to
	from.Pools, to.Pools = nil, nil
	differences := diff("", "", reflect.ValueOf(from), reflect.ValueOf(to))
	for _, old := range oldPools.Pools {
		if _, stays := newPools.Pool(old.Name); !stays {
			differences = append(differences, Difference{Key: "pools.name", Pool: old.Name, From: old.Name})
		}
	}
	for _, pool := range newPools.Pools {
		if old, existed := oldPools.Pool(pool.Name); existed {
			differences = append(differences, diff("pools", pool.Name, reflect.ValueOf(old), reflect.ValueOf(pool))...)
		} else {
			differences = append(differences, Difference{Key: "pools.name", Pool: pool.Name, To: pool.Name})
		}
	}
	return differences
}

func diff(p path, pool string, from, to reflect.Value) []Difference {
	t := from.Type()
	if t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct {
		return diff(p, pool, pointee(from), pointee(to))
	}
	if isValue(t) {
		if d := (Difference{string(p), pool, display(from), display(to)}); d.From != d.To {
			return []Difference{d}
		}
		return nil
	}
	var differences []Difference
	keys, fields := keysOf(t)
	for _, key := range keys.built {
		index := fields[key].Index
		differences = append(differences, diff(p.key(key), pool, from.FieldByIndex(index), to.FieldByIndex(index))...)
	}
	return differences
}

func pointee(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		return reflect.Zero(pointer.Type().Elem())
	}
	return pointer.Elem()
}

func display(v reflect.Value) string {
	switch {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return ""
	case v.Kind() == reflect.Pointer:
		return display(v.Elem())
	case v.Kind() != reflect.Slice && v.Kind() != reflect.Map:
		if v.IsZero() && isText(v.Type()) {
			return ""
		}
		return fmt.Sprint(v.Interface())
	case v.Len() == 0:
		return ""
	}
	text, _ := json.Marshal(v.Interface()) // Lists and maps of text always encode.
	return string(text)
}
