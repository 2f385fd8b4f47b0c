package latency_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/latency"
)

func TestFloors(t *testing.T) {
	profile := latency.Default()
	require.Equal(t, 92400*time.Millisecond, profile.CreateFloor())
	require.Equal(t, 201400*time.Millisecond, profile.RescueCreateFloor())
	require.Equal(t, 102400*time.Millisecond, profile.KubeadmCreateFloor())
	require.Equal(t, 58200*time.Millisecond, profile.AddWorkersFloor())
	require.Equal(t, 17600*time.Millisecond, profile.DeleteFloor())
	require.Equal(t, 4620*time.Millisecond, profile.AtSpeed(20).CreateFloor())
}

func TestLoad(t *testing.T) {
	builtin, err := os.ReadFile("profile.json")
	require.NoError(t, err)
	loadWith := func(old, replacement string) (latency.Profile, error) {
		path := filepath.Join(t.TempDir(), "profile.json")
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(builtin), old, replacement, 1)), 0o600))
		return latency.Load(path)
	}

	profile, err := loadWith(`"seconds": 0.2`, `"seconds": 1.5`)
	require.NoError(t, err)
	require.Equal(t, 1500*time.Millisecond, profile.APIRequest)

	_, err = loadWith(`"drain"`, `"drian"`)
	require.ErrorContains(t, err, `unknown wait "drian"`)
	require.ErrorContains(t, err, `wait "drain" needs "seconds"`)

	_, err = loadWith(`"seconds": 0.2`, `"seconds": -1`)
	require.ErrorContains(t, err, `wait "api_request" needs "seconds", 0 or more`)
}
