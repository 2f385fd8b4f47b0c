package spec

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration is a positive length of time, written as 90m, 4h, 1h30m or, in whole days, 2d.
type Duration time.Duration

const day = 24 * time.Hour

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

// UnmarshalText reads a duration in any letter case.
func (d *Duration) UnmarshalText(text []byte) error {
	length, ok := parseDuration(strings.ToLower(string(text)))
	if !ok || length <= 0 {
		return fmt.Errorf("must be a positive length of time such as 90m, 4h or 2d, not %s", quote(string(text)))
	}
	*d = Duration(length)
	return nil
}

func parseDuration(text string) (time.Duration, bool) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 32)
		return time.Duration(days) * day, err == nil && days <= uint64(math.MaxInt64/day)
	}
	length, err := time.ParseDuration(text)
	return length, err == nil
}
