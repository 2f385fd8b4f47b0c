// Package strict reads YAML into a struct that lists every key that the simulator models.
package strict

import (
	"errors"
	"fmt"

	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// Unmarshal refuses unknown, repeated and wrongly cased keys, and values of the wrong type.
// Despite an unknown key it fills in the known ones.
func Unmarshal[T any](text []byte, into *T) error {
	asJSON, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return err
	}
	unknown, err := json.UnmarshalStrict(asJSON, into)
	if len(unknown) > 0 {
		return fmt.Errorf("%w, or one that the simulator does not model", errors.Join(unknown...))
	}
	return err
}
