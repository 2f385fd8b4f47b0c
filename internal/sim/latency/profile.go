// Package latency holds the waits that the test worlds play, and the floors
// that follow from them.
package latency

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

//go:embed profile.json
var builtin []byte

// Profile says how long each of the cloud's own waits takes. In the zero
// Profile nothing waits.
type Profile struct {
	APIRequest               time.Duration
	NodeRoundTrip            time.Duration
	OtherAction              time.Duration
	ServerCreate             time.Duration
	ServerCreateFromSnapshot time.Duration
	NetworkAttach            time.Duration
	PowerOn                  time.Duration
	BootToSSH                time.Duration
	EnableRescue             time.Duration
	RescueBootToSSH          time.Duration
	ImageWrite               time.Duration
	SnapshotCreate           time.Duration
	LoadBalancerCreate       time.Duration
	ServerDelete             time.Duration
	Download                 time.Duration
	PackageInstall           time.Duration
	FirstControlPlane        time.Duration
	ControlPlaneJoin         time.Duration
	WorkerJoin               time.Duration
	Rollout                  time.Duration
	Drain                    time.Duration
	ServiceRestart           time.Duration
}

// Default returns the built-in profile, at real speed.
func Default() Profile {
	profile, err := parse(builtin)
	if err != nil {
		panic(fmt.Sprintf("built-in latency profile: %v", err))
	}
	return profile
}

// Load reads a profile from a JSON file, which must give every wait.
func Load(path string) (Profile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Profile{}, fmt.Errorf("latency profile: %w", err)
	}
	profile, err := parse(data)
	if err != nil {
		return Profile{}, fmt.Errorf("latency profile %s: %w", path, err)
	}
	return profile, nil
}

// AtSpeed returns the profile with every wait divided by speed, which must be positive.
func (p Profile) AtSpeed(speed float64) Profile {
	for _, wait := range p.waits() {
		*wait = Scale(*wait, speed)
	}
	return p
}

// Scale returns how long d lasts in a world that runs speed times as fast.
func Scale(d time.Duration, speed float64) time.Duration {
	return time.Duration(float64(d) / speed)
}

func parse(data []byte) (Profile, error) {
	var entries map[string]struct {
		Seconds *float64 `json:"seconds"`
	}
	if err := json.Unmarshal(data, &entries); err != nil {
		return Profile{}, err
	}
	var profile Profile
	var problems []error
	waits := profile.waits()
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if waits[name] == nil {
			problems = append(problems, fmt.Errorf("unknown wait %q", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(waits)) {
		seconds := entries[name].Seconds
		if seconds == nil || *seconds < 0 {
			problems = append(problems, fmt.Errorf(`wait %q needs "seconds", 0 or more`, name))
			continue
		}
		*waits[name] = time.Duration(*seconds * float64(time.Second))
	}
	return profile, errors.Join(problems...)
}

func (p *Profile) waits() map[string]*time.Duration {
	return map[string]*time.Duration{
		"api_request":                 &p.APIRequest,
		"node_round_trip":             &p.NodeRoundTrip,
		"other_action":                &p.OtherAction,
		"server_create":               &p.ServerCreate,
		"server_create_from_snapshot": &p.ServerCreateFromSnapshot,
		"network_attach":              &p.NetworkAttach,
		"power_on":                    &p.PowerOn,
		"boot_to_ssh":                 &p.BootToSSH,
		"enable_rescue":               &p.EnableRescue,
		"rescue_boot_to_ssh":          &p.RescueBootToSSH,
		"image_write":                 &p.ImageWrite,
		"snapshot_create":             &p.SnapshotCreate,
		"load_balancer_create":        &p.LoadBalancerCreate,
		"server_delete":               &p.ServerDelete,
		"download":                    &p.Download,
		"package_install":             &p.PackageInstall,
		"first_control_plane":         &p.FirstControlPlane,
		"control_plane_join":          &p.ControlPlaneJoin,
		"worker_join":                 &p.WorkerJoin,
		"rollout":                     &p.Rollout,
		"drain":                       &p.Drain,
		"service_restart":             &p.ServiceRestart,
	}
}
