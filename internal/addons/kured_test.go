package addons

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/spec"
)

func TestRebootsStayInsideTheWindow(t *testing.T) {
	for _, c := range []struct {
		window spec.Window
		hours  time.Duration
		want   string
	}{
		{spec.Window{}, 4, "--start-time=02:00:00 --end-time=06:00:00"},
		{spec.Window{Day: "any", Hour: 23}, 4, "--start-time=23:00:00 --end-time=03:00:00"},
		{spec.Window{Day: "any", Hour: 3}, 24, "--start-time=03:00:00 --end-time=02:59:59"},
		{spec.Window{Day: "sunday", Hour: 3, Minute: 30}, 4, "--reboot-days=sun --start-time=03:30:00 --end-time=07:30:00"},
		{spec.Window{Day: "friday", Hour: 21}, 4, "--reboot-days=fri --start-time=21:00:00 --end-time=23:59:59"},
		{spec.Window{Day: "saturday", Hour: 23}, 4, "--reboot-days=sun --start-time=00:00:00 --end-time=03:00:00"},
	} {
		flags := rebootWindow(spec.Upgrades{Window: c.window, Duration: spec.Duration(c.hours * time.Hour), Timezone: "Europe/Berlin"})
		require.Equal(t, "--time-zone=Europe/Berlin "+c.want, strings.Join(flags, " "))
	}
}
