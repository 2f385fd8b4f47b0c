package kubernetes_test

import (
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func TestKuredReadsItsFlags(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	w.applySecret(cloudToken)
	w.install("cloud-controller")
	apply := func(flags string) {
		w.apply(strings.Replace(w.read("../mirror/manifests/kured.yaml"), "reboot-required]", "reboot-required, "+flags+"]", 1))
	}
	for flag, want := range map[string]string{
		"--window=1": "unknown flag", "--lock-ttl=30": "must be a duration", "--reboot-days=sat-sun": "invalid weekday",
		"'--end-time=24:00'": "invalid time", "--time-zone=Berlin": "unknown time zone",
	} {
		apply(flag)
		w.awaitStuck("kured", want)
	}
	apply("'--reboot-days=sat,Su', --start-time, '2:00', --end-time=5am, --time-zone=Europe/Berlin, --lock-ttl=1h")
	w.awaitRollout(1)
}
