package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Intent is a change to the desired state. The zero value asks for the state on record.
type Intent struct {
	// File is a whole cluster file.
	File json.RawMessage `json:"file,omitempty"`
	// Secrets are the values of the file's secrets, by their keys. One that is left out stays as it is on record.
	Secrets map[string]secret.Sealed `json:"secrets,omitempty"`
	// Counts are new sizes, by pool. Where one shrinks, the Spare nodes go first.
	Counts map[string]int `json:"counts,omitempty"`
	Spare  []string       `json:"spare,omitempty"`
	// Places say where pools grow. Any other spreads over its locations.
	Places []Place `json:"places,omitempty"`
	// Replace names nodes to swap for new ones.
	Replace []string `json:"replace,omitempty"`
	// Automatic marks what the cluster decided for itself. A node that has recovered since is not replaced.
	Automatic bool `json:"automatic,omitempty"`
	Consent
}

// Place is the location for a pool's new nodes.
type Place struct {
	Pool     string `json:"pool"`
	Location string `json:"location"`
}

// Consent is what the user has agreed to lose.
type Consent struct {
	// Force removes a node whatever blocks its drain.
	Force bool `json:"force,omitempty"`
	// Yes approves every hazard of a file, and Approved those that a plan showed.
	Yes      bool     `json:"yes,omitempty"`
	Approved []string `json:"approved,omitempty"`
}

// IsWhole reports whether the intent covers the whole cluster. Any other leaves alone the pools that it does not name.
func (in Intent) IsWhole() bool { return len(in.Counts) == 0 && len(in.Replace) == 0 }

// Unapproved returns the hazards that still need a yes. Naming a count or a node is consent to what follows from it.
func (in Intent) Unapproved(hazards []string) []string {
	if in.File == nil || in.Yes {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(hazards), func(h string) bool { return slices.Contains(in.Approved, h) })
}

// Desire returns the cluster as the intent would have it, or the reason why that cannot be.
func Desire(r *state.Record, in Intent, now time.Time) (state.Cluster, error) {
	current, desired := r.Cluster, r.Cluster
	desired.Spec.Pools = slices.Clone(current.Spec.Pools)
	desired.Numbers = map[string]int{}
	maps.Copy(desired.Numbers, current.Numbers)

	var err error
	if in.File != nil {
		desired.Spec, err = fromFile(current.Spec, in.File)
		desired.Scaled = nil
		if !r.Founder.Founded {
			// With no cluster yet, there is no version to go back from.
			desired.Pins.Release = ""
		}
	} else if len(in.Counts) > 0 {
		err = scale(&desired, in)
	}
	if err == nil {
		desired.Secrets, err = secretsOf(desired.Spec, in.Secrets, current)
	}
	if !reflect.DeepEqual(desired.Spec.Backups, current.Spec.Backups) {
		desired.BackupsSince = now.UTC()
	}
	// The time runs from when the key is set, or adding it to an old cluster would delete that at once.
	if lifetime := desired.Spec.Expires; lifetime == 0 {
		desired.ExpiresAt = time.Time{}
	} else if lifetime != current.Spec.Expires || current.ExpiresAt.IsZero() {
		desired.ExpiresAt = now.Add(time.Duration(lifetime)).UTC().Truncate(time.Second)
	}
	return desired, err
}

func fromFile(current spec.Cluster, text []byte) (spec.Cluster, error) {
	file, err := spec.Parse(text)
	if err != nil {
		return file, fault.Permanentf("Check the file with `slipway validate`.", "%w", err)
	}
	file.Name = cmp.Or(file.Name, current.Name)
	for i, pool := range file.Pools {
		// The count of such a pool is only its starting size.
		if old, exists := current.Pool(pool.Name); exists && pool.Autoscale != nil {
			file.Pools[i].Count = withinRange(pool, old.Count)
		}
	}
	return file, refuseFixedKeys(current, file)
}

func secretsOf(file spec.Cluster, given map[string]secret.Sealed, current state.Cluster) (map[string]secret.Sealed, error) {
	values, references := map[string]secret.Sealed{}, file.Secrets()
	for _, key := range slices.Sorted(maps.Keys(references)) {
		if values[key] = given[key]; values[key] == "" && current.Spec.Secrets()[key] == references[key] {
			values[key] = current.Secrets[key]
		}
		if !values[key].IsSealed() {
			return nil, fault.Permanentf("Use slipway's own commands, or send the output of `slipway seal`.", "%s is %s, which a worker does not look up", key, references[key])
		}
	}
	return values, nil
}

func scale(c *state.Cluster, in Intent) error {
	for _, name := range slices.Sorted(maps.Keys(in.Counts)) {
		i := slices.IndexFunc(c.Spec.Pools, func(pool spec.Pool) bool { return pool.Name == name })
		if i < 0 {
			return fault.Permanentf("`slipway status` lists the pools.", "the cluster has no pool %q", name)
		}
		pool := &c.Spec.Pools[i]
		if pool.Count != in.Counts[name] && pool.Autoscale == nil && !slices.Contains(c.Scaled, name) {
			c.Scaled = append(slices.Clone(c.Scaled), name)
		}
		pool.Count = in.Counts[name]
	}
	// A change that stopped short can leave a control plane in a pool that is to go, which no file could say.
	file := c.Spec
	file.Pools = slices.DeleteFunc(slices.Clone(file.Pools), func(pool spec.Pool) bool {
		_, named := in.Counts[pool.Name]
		return pool.Count == 0 && !named
	})
	if err := file.Check(); err != nil {
		return fault.Permanentf("Choose another count.", "%w", err)
	}
	return nil
}

func withinRange(pool spec.Pool, count int) int {
	if pool.Autoscale == nil {
		return count
	}
	return min(max(count, pool.Autoscale.Min), pool.Autoscale.Max)
}
