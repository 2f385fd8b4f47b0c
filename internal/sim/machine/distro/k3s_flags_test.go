package distro

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestK3sFlagsAgreeWithTheDocumentation(t *testing.T) {
	table, err := os.ReadFile("../../../../../shared/data/k3s-flags.tsv")
	if err != nil {
		t.Skip("no table of flags:", err)
	}
	flags, shared := map[string]k3sFlag{}, map[string]string{}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		flags[cells[0]] = k3sFlag{flagScope(cells[1]), flagType(cells[2])}
		if cells[4] == "yes" && cells[0] != "token" {
			shared[cells[0]] = cells[3]
		}
	}
	require.Equal(t, flags, k3sFlags)
	require.Equal(t, shared, sharedFlags)
	require.Subset(t, k3sFlags, unmodelledFlags)
}
