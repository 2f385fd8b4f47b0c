// Package window says at which times of the calendar a maintenance window opens.
package window

import (
	"time"

	"github.com/slipway/slipway/internal/spec"
)

// yearsAhead is as long as a cluster's certificate authorities last.
const yearsAhead = 10

// Displaced returns the openings of a window whose own time does not exist, because the clocks go forward over it.
// Each is as long after the change as the window is after the skipped hour's start.
func Displaced(w spec.Window, zone *time.Location, from time.Time) (openings []time.Time) {
	weekday, weekly := w.Weekday()
	for at := from.In(zone); at.Year() <= from.Year()+yearsAhead; {
		_, before := at.Zone()
		_, change := at.ZoneBounds()
		if change.IsZero() {
			break
		}
		_, after := change.Zone()
		oldClock := change.In(time.FixedZone("", before))
		opening := time.Date(oldClock.Year(), oldClock.Month(), oldClock.Day(), w.Hour, w.Minute, 0, 0, oldClock.Location())
		skipped := !opening.Before(change) && opening.Sub(change) < time.Duration(after-before)*time.Second
		if skipped && (!weekly || opening.Weekday() == weekday) {
			openings = append(openings, opening.In(zone))
		}
		at = change
	}
	return openings
}
