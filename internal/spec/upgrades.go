package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A time zone must mean the same on every machine, also on one with no zone files.
)

// Upgrades says when the cluster upgrades itself, and how any upgrade goes.
type Upgrades struct {
	// Window is when a scheduled upgrade starts. With none, there are none.
	Window Window `json:"window,omitzero"`
	// Duration is how long the window stays open.
	Duration Duration `json:"duration" default:"4h"`
	Timezone string   `json:"timezone" default:"UTC"`
	To       Goal     `json:"to" default:"patch"`
	// MaxUnavailable is how many workers are upgraded at once.
	MaxUnavailable int    `json:"maxUnavailable" default:"1"`
	Driver         Driver `json:"driver" default:"slipway"`
}

// Goal is the release that an upgrade goes to if none is named.
type Goal string

// The goals. Stable and Latest are the distribution's channels.
const (
	Patch  Goal = "patch"
	Minor  Goal = "minor"
	Stable Goal = "stable"
	Latest Goal = "latest"
)

func (Goal) choices() choices { return oneOf(Patch, Minor, Stable, Latest) }

// IsChannel reports whether a version names one.
func IsChannel(version string) bool { return Goal(version) == Stable || Goal(version) == Latest }

// Driver is what upgrades the nodes.
type Driver string

func (Driver) choices() choices { return oneOf("slipway").andLater("system-upgrade-controller") }

// Window is a time of the week or of every day, written as sunday=03:00 or any=03:00.
type Window struct {
	// Day is a weekday's name in lower case, or any.
	Day          string
	Hour, Minute int
}

const anyDay = "any"

var (
	weekdays     = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
	windowSyntax = regexp.MustCompile(`^([a-z]+) *= *([01]?\d|2[0-3]):([0-5]\d)$`)
)

// Weekday returns the one day on which the window opens, unless it opens daily.
func (w Window) Weekday() (day time.Weekday, weekly bool) {
	i := slices.Index(weekdays, w.Day)
	return time.Weekday(i), i >= 0
}

// IsZero reports that there is no window.
func (w Window) IsZero() bool { return w.Day == "" }

func (w Window) String() string { return fmt.Sprintf("%s=%02d:%02d", w.Day, w.Hour, w.Minute) }

// MarshalText writes the window as String does.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText reads a window in any letter case.
func (w *Window) UnmarshalText(text []byte) error {
	parts := windowSyntax.FindStringSubmatch(strings.ToLower(string(text)))
	if parts == nil {
		return fmt.Errorf("must be a day and a time from 00:00 to 23:59, as in sunday=03:00 or any=03:00, not %s", quote(string(text)))
	}
	day, err := oneOf(append(weekdays, anyDay)...).choose("day", parts[1])
	w.Day = day
	w.Hour, _ = strconv.Atoi(parts[2])
	w.Minute, _ = strconv.Atoi(parts[3])
	return err
}

func (r *report) checkUpgrades(p path, u Upgrades) {
	if _, err := time.LoadLocation(u.Timezone); err != nil || u.Timezone == "" || u.Timezone == "Local" {
		r.add(p.key("timezone"), "%s is not the name of a time zone, such as UTC or Europe/Berlin; letter case matters", quote(u.Timezone))
	}
	if length := time.Duration(u.Duration); length < 10*time.Second || length > day {
		r.add(p.key("duration"), "must be from 10s to 24h, not %s", u.Duration)
	}
	if u.MaxUnavailable < 1 {
		r.add(p.key("maxUnavailable"), "must be at least 1, not %d", u.MaxUnavailable)
	}
}
