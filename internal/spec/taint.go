package spec

import (
	"fmt"
	"strings"
)

// Taint keeps the pods that do not tolerate it off a node. It is written key=value:Effect or key:Effect.
type Taint struct{ Key, Value, Effect string }

var taintEffects = oneOf("NoSchedule", "PreferNoSchedule", "NoExecute")

// String is the taint as a file, kubectl and the kubelet have it.
func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// MarshalText writes the taint as String does.
func (t Taint) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText splits a taint into its parts. Parse checks the key and the value.
func (t *Taint) UnmarshalText(text []byte) error {
	pair, word, ok := strings.Cut(string(text), ":")
	if !ok {
		return fmt.Errorf("%s is not a taint such as dedicated=web:NoSchedule or gpu:NoExecute", quote(string(text)))
	}
	effect, err := taintEffects.choose("effect", word)
	if err != nil {
		return err
	}
	key, value, _ := strings.Cut(pair, "=")
	*t = Taint{Key: key, Value: value, Effect: effect}
	return nil
}
