package hetzner

import "slices"

// without returns a copy of list that lacks item.
func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

// keep returns the items that pass a test.
func keep[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

// each converts a list. The result is never nil, so that it encodes as a JSON array.
func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// valueOr returns what an optional field holds, or its default.
func valueOr[T any](field *T, fallback T) T {
	if field == nil {
		return fallback
	}
	return *field
}

// first returns the first item that passes a test.
func first[T any](items []T, test func(T) bool) (T, bool) {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return items[i], true
	}
	var none T
	return none, false
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
