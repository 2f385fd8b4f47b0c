package preflight

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

func TestTheChainOfAnUpgrade(t *testing.T) {
	r := releases{Releases: []string{"v1.37.1", "v1.36.4", "v1.35.7", "v1.34.9"}, newestMinor: "1.36"}
	for name, c := range map[string]struct {
		nodes, to string
		goal      spec.Goal
		want      string
	}{
		"the newest patch":                  {"v1.34.2", "", spec.Patch, "v1.34.9"},
		"nothing newer":                     {"v1.34.9", "", spec.Patch, ""},
		"ahead of the catalog":              {"v1.34.12", "", spec.Patch, ""},
		"one minor a window":                {"v1.34.2", "", spec.Minor, "v1.35.7"},
		"a minor that was begun":            {"v1.35.7 v1.34.2", "", spec.Minor, "v1.35.7"},
		"no minor past the addons":          {"v1.36.1", "", spec.Minor, "v1.36.4"},
		"already past the addons":           {"v1.37.0", "", spec.Minor, "v1.37.1"},
		"no channel past the addons":        {"v1.34.2", "", spec.Latest, "v1.35.7 v1.36.4"},
		"a named version goes past them":    {"v1.35.7", "1.37", spec.Patch, "v1.36.4 v1.37.1"},
		"an exact version":                  {"v1.34.2", "1.36.1", spec.Patch, "v1.35.7 v1.36.1"},
		"its own minor":                     {"v1.34.2", "1.34", spec.Patch, "v1.34.9"},
		"a plain upgrade resumes":           {"v1.35.7 v1.34.2", "", spec.Patch, "v1.35.7"},
		"what was begun is finished first":  {"v1.35.2 v1.34.2", "1.36", spec.Patch, "v1.35.2 v1.36.4"},
		"an older minor":                    {"v1.35.7", "1.34", spec.Patch, "cannot be downgraded"},
		"an older patch":                    {"v1.35.7", "1.35.6", spec.Patch, "cannot be downgraded"},
		"back from a roll that was started": {"v1.35.7 v1.34.2", "1.34.9", spec.Patch, "cannot be downgraded"},
		"no version":                        {"v1.35.7", "newest", spec.Patch, "is not a minor version"},
	} {
		t.Run(name, func(t *testing.T) {
			var record state.Record
			record.Cluster.Spec.Upgrades.To = c.goal
			for release := range strings.FieldsSeq(c.nodes) {
				record.Nodes, record.Cluster.Pins.Release = append(record.Nodes, state.Node{Recipe: state.Recipe{Release: release}}), release
			}
			chain, err := r.chain(t.Context(), &record, c.to)
			if c.want != "" && c.want[0] != 'v' {
				require.ErrorContains(t, err, c.want)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.want, strings.Join(chain, " "))
		})
	}
}
