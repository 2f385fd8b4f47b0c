package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // kured's image has the zones, whether or not this computer does.

	"github.com/spf13/pflag"
)

// kuredFlags are those of kured's cmd/kured/main.go, by the type that they take.
func kuredFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet(kuredProgram, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for name := range strings.FieldsSeq(`alert-filter-regexp blocking-pod-selector drain-pod-selector ds-name ds-namespace end-time
		lock-annotation log-format message-template-drain message-template-reboot message-template-uncordon metrics-host node-id
		notify-url post-reboot-node-labels pre-reboot-node-labels prefer-no-schedule-taint prometheus-url reboot-command
		reboot-method reboot-sentinel reboot-sentinel-command slack-channel slack-hook-url slack-username start-time time-zone`) {
		flags.String(name, "", "")
	}
	for name := range strings.FieldsSeq("alert-filter-match-only alert-firing-only annotate-nodes force-reboot") {
		flags.Bool(name, false, "")
	}
	for name := range strings.FieldsSeq("concurrency drain-grace-period metrics-port reboot-signal skip-wait-for-delete-timeout") {
		flags.Int(name, 0, "")
	}
	for name := range strings.FieldsSeq("drain-delay drain-timeout lock-release-delay lock-ttl period reboot-delay") {
		flags.Duration(name, 0, "")
	}
	return flags
}

// checkKured refuses what kured exits on. It reboots nothing.
func checkKured(kured process) error {
	flags := kuredFlags()
	days := flags.StringSlice("reboot-days", nil, "")
	if err := flags.Parse(kured.args); err != nil {
		return err
	}
	value := func(name string) string { return flags.Lookup(name).Value.String() }
	if cmp.Or(kured.env["KURED_NODE_ID"], value("node-id")) == "" {
		return errors.New("KURED_NODE_ID environment variable required")
	}
	if method := value("reboot-method"); flags.Changed("reboot-method") && method != "command" && method != "signal" {
		return fmt.Errorf("invalid reboot-method %q", method)
	}
	for _, name := range []string{"start-time", "end-time"} {
		if flags.Changed(name) && !isTimeOfDay(value(name)) {
			return fmt.Errorf("invalid time format: %s", value(name))
		}
	}
	for _, day := range *days {
		if day != "" && !isWeekday(day) {
			return fmt.Errorf("invalid weekday: %s", day)
		}
	}
	_, err := time.LoadLocation(value("time-zone"))
	return err
}

func isTimeOfDay(text string) bool {
	return slices.ContainsFunc([]string{"15", "15:04", time.TimeOnly, "3pm", "03:04pm"}, func(layout string) bool {
		_, err := time.Parse(layout, text)
		return err == nil
	})
}

func isWeekday(text string) bool {
	for day := range time.Saturday + 1 {
		name := strings.ToLower(day.String())
		if slices.Contains([]string{name, name[:3], name[:2], fmt.Sprint(int(day))}, strings.ToLower(text)) {
			return true
		}
	}
	return false
}
