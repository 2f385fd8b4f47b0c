package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func run(args ...string) (status int, output string) {
	var out strings.Builder
	return execute(args, &out, &out), out.String()
}

func TestCommandRunsInTheWorld(t *testing.T) {
	t.Setenv("HCLOUD_TOKEN", "the real one")
	file := filepath.Join(t.TempDir(), "env")

	status, output := run("--speed", "50", "--project", "staging", "--", "sh", "-c", `env >"$0"; exit 3`, file)

	require.Equal(t, 3, status, output)
	env, err := os.ReadFile(file)
	require.NoError(t, err)
	for _, pattern := range []string{
		`HCLOUD_TOKEN=\w{64}`, `SLIPWAY_SIM_READONLY_TOKEN=\w{64}`, `SLIPWAY_SIM_TOKEN_STAGING=\w{64}`,
		`HCLOUD_ENDPOINT=http://127.0.0.1:\d+/v1`, `SLIPWAY_PROXY=socks5://127.0.0.1:\d+`, `SLIPWAY_TIME_SCALE=0.02`,
	} {
		require.Regexp(t, "(?m)^"+pattern+"$", string(env))
	}
}

func TestBadInputIsExplained(t *testing.T) {
	for args, want := range map[string]string{
		"--speed 5":                           "give a command",
		"--speed 0 true":                      "must be above 0",
		"--quota servers true":                "RESOURCE=N",
		"--quota kittens=1 true":              "kittens",
		"--project A-B true":                  "lower-case",
		"--fault gremlins true":               "never-boots",
		"--fault never-rolls-out:name=x true": "workload=",
		"--profile /no/such/file true":        "no such file",
		"/no/such/program":                    "start the command",
	} {
		t.Run(args, func(t *testing.T) {
			status, output := run(strings.Fields(args)...)
			require.Equal(t, statusOwnFailure, status)
			require.Contains(t, output, want)
		})
	}
}
