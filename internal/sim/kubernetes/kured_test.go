package kubernetes

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKuredReadsItsFlags(t *testing.T) {
	check := func(flags string) error {
		return checkKured(process{args: strings.Fields("/usr/bin/kured " + flags), env: map[string]string{"KURED_NODE_ID": "a"}})
	}
	require.NoError(t, check("--reboot-days=sat,Su --start-time 2:00 --end-time=5am --time-zone=Europe/Berlin --lock-ttl=1h --annotate-nodes"))
	for _, bad := range []string{"--window=1", "--lock-ttl=30", "--reboot-days=sat-sun", "--end-time=24:00", "--time-zone=Berlin"} {
		require.Error(t, check(bad), bad)
	}
}
