package distro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/strict"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

const k3sConfigFile = "/etc/rancher/k3s/config.yaml"

// k3sSettings are the values of each flag. k3s turns its configuration files into flags, too.
type k3sSettings map[string][]string

// text is a flag's last value, or its default.
func (s k3sSettings) text(name string) string {
	if len(s[name]) == 0 {
		return sharedFlags[name]
	}
	return s[name][len(s[name])-1]
}

func (s k3sSettings) isOn(name string) bool {
	on, _ := strconv.ParseBool(s.text(name))
	return on
}

// list is a flag's values, split at commas.
func (s k3sSettings) list(name string) []string {
	return strings.FieldsFunc(cmp.Or(strings.Join(s[name], ","), sharedFlags[name]), func(r rune) bool { return r == ',' })
}

// shared returns the settings on which servers must agree, each in one spelling.
func (s k3sSettings) shared() map[string]string {
	values := map[string]string{}
	for name := range sharedFlags {
		if k3sFlags[name].kind == boolFlag {
			values[name] = strconv.FormatBool(s.isOn(name))
		} else {
			values[name] = strings.Join(slices.Sorted(slices.Values(s.list(name))), ",")
		}
	}
	return values
}

func readK3sSettings(files vfs.View, command flagScope, args []string) (k3sSettings, error) {
	s := k3sSettings{}
	sources := files.Glob(k3sConfigFile+".d", "*.y*ml")
	if files.Exists(k3sConfigFile) {
		sources = slices.Insert(sources, 0, k3sConfigFile)
	}
	for _, file := range sources {
		if err := s.readFile(files, file); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	if err := s.readArgs(args); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if err := s.check(name, command); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// readArgs lets the command line replace what the files have set, or add to it if the flag takes a list.
func (s k3sSettings) readArgs(args []string) error {
	for len(args) > 0 {
		flag, isFlag := strings.CutPrefix(args[0], "--")
		name, value, attached := strings.Cut(flag, "=")
		kind := k3sFlags[name].kind
		switch args = args[1:]; {
		case !isFlag:
			return shell.NotModelled("the argument " + flag)
		case attached:
		case kind == boolFlag:
			value = "true"
		case len(args) == 0:
			return fmt.Errorf("flag needs an argument, or is not defined: -%s", name)
		default:
			value, args = args[0], args[1:]
		}
		if kind != listFlag {
			s[name] = nil
		}
		s[name] = append(s[name], value)
	}
	return nil
}

// readFile lets a key replace its earlier values, or add to them if it ends in +.
func (s k3sSettings) readFile(files vfs.View, file string) error {
	text, err := files.ReadFile(file)
	if err != nil {
		return err
	}
	var config map[string]flagValues
	if err := strict.Unmarshal(text, &config); err != nil {
		return err
	}
	for key, values := range config {
		name, appends := strings.CutSuffix(key, "+")
		if !appends {
			s[name] = nil
		}
		s[name] = append(s[name], values...)
	}
	return nil
}

// flagValues is a scalar, or a list of scalars, as text.
type flagValues []string

func (v *flagValues) UnmarshalJSON(data []byte) error {
	items := []json.RawMessage{data}
	if data[0] == '[' {
		items = nil
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	for _, item := range items {
		text := string(item)
		switch item[0] {
		case '{', '[', 'n':
			return errors.New("a value must be a scalar or a list of scalars")
		case '"':
			if err := json.Unmarshal(item, &text); err != nil {
				return err
			}
		}
		*v = append(*v, text)
	}
	return nil
}

func (s k3sSettings) check(name string, command flagScope) error {
	flag, known := k3sFlags[name]
	switch {
	case !known || flag.scope != both && flag.scope != command:
		return fmt.Errorf("flag provided but not defined for k3s %s: -%s", command, name)
	case slices.Contains(unmodelledFlags, name):
		return shell.NotModelled("the flag " + name)
	case flag.kind != listFlag && len(s[name]) != 1:
		return fmt.Errorf("flag -%s takes one %s, not a list", name, flag.kind)
	}
	if err := flag.kind.check(s.text(name)); err != nil {
		return fmt.Errorf("invalid %s value %q for flag -%s", flag.kind, s.text(name), name)
	}
	for _, value := range s.list(name) {
		if choices := flagChoices[name]; choices != nil && !slices.Contains(choices, value) {
			return fmt.Errorf("invalid value %q for flag -%s: not one of %v", value, name, choices)
		}
	}
	return nil
}

func (t flagType) check(value string) (err error) {
	switch t {
	case boolFlag:
		_, err = strconv.ParseBool(value)
	case intFlag:
		_, err = strconv.Atoi(value)
	case durationFlag:
		_, err = time.ParseDuration(value)
	}
	return err
}
