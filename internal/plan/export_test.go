package plan

import (
	"maps"
	"slices"
)

var PolicyKeys = slices.Collect(maps.Keys(policies))
