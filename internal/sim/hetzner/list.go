package hetzner

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPageSize = 25
	maxPageSize     = 50
)

// filter is a query parameter that selects items by one of their fields.
type filter[T any] struct {
	key     string
	field   func(T) string
	allowed []string // nil means any value
}

// orders holds the comparisons that the sort parameter can name.
type orders[T any] map[string]func(a, b T) int

func by[T any, K cmp.Ordered](key func(T) K) func(a, b T) int {
	return func(a, b T) int { return cmp.Compare(key(a), key(b)) }
}

// parameter returns a query parameter's values, and marks it as known.
func (c *call) parameter(key string) []string {
	defer c.query.Del(key)
	return c.query[key]
}

func list[T resource](filters []filter[T]) handler {
	name := func(r T) string { return r.base().name }
	return func(c *call) (reply, error) {
		items := where(c, listed[T](c.project), filter[T]{key: "name", field: name})
		items = where(c, items, filters...)
		items = whereLabels(c, items, func(r T) map[string]string { return r.base().labels })
		sortItems(c, items, orders[T]{"id": by(idOf[T]), "created": by(idOf[T]), "name": by(name)})
		return page(c, plural(kindOf[T]()), each(items, T.wire))
	}
}

// where keeps the items that have one of the wanted values in every filter.
func where[T any](c *call, items []T, filters ...filter[T]) []T {
	for _, f := range filters {
		wanted := c.parameter(f.key)
		if f.allowed != nil {
			for _, value := range wanted {
				c.requireOneOf(f.key, value, f.allowed...)
			}
		}
		items = keep(items, func(item T) bool { return wanted == nil || slices.Contains(wanted, f.field(item)) })
	}
	return items
}

// whereLabels applies label_selector. An empty one selects everything.
func whereLabels[T any](c *call, items []T, labels func(T) map[string]string) []T {
	for _, text := range without(c.parameter("label_selector"), "") {
		wanted := c.parseSelector(text)
		items = keep(items, func(item T) bool { return wanted.matches(labels(item)) })
	}
	return items
}

func sortItems[T any](c *call, items []T, known orders[T]) {
	for _, order := range slices.Backward(c.parameter("sort")) {
		key, direction, _ := strings.Cut(order, ":")
		c.requireOneOf("sort", key, slices.Sorted(maps.Keys(known))...)
		c.requireOneOf("sort", cmp.Or(direction, "asc"), "asc", "desc")
		switch compare := known[key]; {
		case compare == nil:
		case direction == "desc":
			slices.SortStableFunc(items, func(a, b T) int { return compare(b, a) })
		default:
			slices.SortStableFunc(items, compare)
		}
	}
}

type pagination struct {
	Page         int  `json:"page"`
	PerPage      int  `json:"per_page"`
	PreviousPage *int `json:"previous_page"`
	NextPage     *int `json:"next_page"`
	LastPage     int  `json:"last_page"`
	TotalEntries int  `json:"total_entries"`
}

func page[T any](c *call, key string, items []T) (reply, error) {
	number, size := c.count("page", 1), min(c.count("per_page", defaultPageSize), maxPageSize)
	pages := slices.Collect(slices.Chunk(items, size))
	position := pagination{Page: number, PerPage: size, LastPage: max(len(pages), 1), TotalEntries: len(items)}
	if number > 1 {
		position.PreviousPage = new(number - 1)
	}
	if number < len(pages) {
		position.NextPage = new(number + 1)
	}
	shown := []T{}
	if number <= len(pages) {
		shown = pages[number-1]
	}
	return ok(envelope{key: shown, "meta": envelope{"pagination": position}})
}

// count reads a parameter that is a positive number.
func (c *call) count(key string, fallback int) int {
	values := c.parameter(key)
	if values == nil {
		return fallback
	}
	n, err := strconv.Atoi(values[0])
	c.require(err == nil && n > 0, key, "must be a positive number")
	return max(n, 1)
}
