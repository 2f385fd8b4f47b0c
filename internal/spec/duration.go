package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is a positive length of time, written as 90m, 4h, 1h30m, 2d or 1d12h.
type Duration time.Duration

const day = 24 * time.Hour

var (
	maybeMonths = regexp.MustCompile(`^[\d.]+M$`)
	withDays    = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)
)

// String is the duration as a file has it, without zero units at its end.
func (d Duration) String() string {
	length := time.Duration(d)
	switch {
	case length <= 0 || length%time.Minute != 0:
		return length.String()
	case length%day == 0:
		return fmt.Sprintf("%dd", length/day)
	case length%time.Hour == 0:
		return fmt.Sprintf("%dh", length/time.Hour)
	default:
		return strings.TrimSuffix(length.String(), "0s")
	}
}

// MarshalText writes the duration as String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration in any letter case, except for a lone M, which to many means months.
func (d *Duration) UnmarshalText(text []byte) error {
	if maybeMonths.Match(text) {
		return fmt.Errorf("%s could be minutes or months; write minutes as 90m, and months in days, as 30d", quote(string(text)))
	}
	length, ok := parseDuration(strings.ToLower(string(text)))
	if !ok || length <= 0 {
		return fmt.Errorf("must be a positive length of time such as 90m, 4h or 2d, not %s", quote(string(text)))
	}
	*d = Duration(length)
	return nil
}

func parseDuration(text string) (time.Duration, bool) {
	days := 0
	if parts := withDays.FindStringSubmatch(text); parts != nil {
		days, _ = strconv.Atoi(parts[1]) // five digits fit
		text = cmp.Or(parts[2], "0s")
	}
	length, err := time.ParseDuration(text)
	// A sum that overflows is negative, and so refused.
	return time.Duration(days)*day + length, err == nil
}
