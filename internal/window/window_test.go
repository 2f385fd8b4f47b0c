package window_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/window"
)

func TestAWindowThatTheClocksSkipOpensAllTheSame(t *testing.T) {
	for _, c := range []struct {
		zone   string
		window spec.Window
		first  string
	}{
		{"Europe/Berlin", spec.Window{Day: "sunday", Hour: 2, Minute: 30}, "2027-03-28 03:30"},
		{"Europe/Berlin", spec.Window{Day: "any", Hour: 2}, "2027-03-28 03:00"},
		{"Europe/Berlin", spec.Window{Day: "sunday", Hour: 3}, ""},
		{"Europe/Berlin", spec.Window{Day: "monday", Hour: 2}, ""},
		{"Europe/Helsinki", spec.Window{Day: "sunday", Hour: 3}, "2027-03-28 04:00"},
		{"America/Santiago", spec.Window{Day: "any"}, "2027-09-05 01:00"},
		{"UTC", spec.Window{Day: "any", Hour: 2}, ""},
	} {
		zone, err := time.LoadLocation(c.zone)
		require.NoError(t, err)
		openings := window.Displaced(c.window, zone, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
		if c.first == "" {
			require.Empty(t, openings, c)
		} else {
			require.Equal(t, c.first, openings[0].Format("2006-01-02 15:04"), c)
			require.GreaterOrEqual(t, len(openings), 10, "one a year")
		}
	}
}
