package cloud

import (
	"errors"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/fault"
)

const (
	tokenAdvice = "Make a Read & Write API token in the Hetzner Console, under the project's Security, and set HCLOUD_TOKEN to it. " +
		"A cluster that exists gets it by `slipway token NAME`."
	stockAdvice = "Choose another server type or location, or try again later."
)

// explain says what was being done, and sorts Hetzner's error by what can be done about it.
func explain(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
	refusal, isRefusal := errors.AsType[hcloud.Error](err)
	if _, sorted := fault.From(err); sorted || !isRefusal {
		return err
	}
	switch refusal.Code {
	case "rate_limit_exceeded", "conflict", "locked", "maintenance", "service_error",
		"server_error", "bad_gateway", "unavailable", "timeout", "unknown_error":
		return err
	case "resource_unavailable", "placement_error":
		return fault.BadNodef(stockAdvice, "%w", err)
	case "unauthorized":
		return fault.Permanentf(tokenAdvice, "Hetzner does not accept the token: %w", err)
	case "token_readonly", "forbidden":
		return fault.Permanentf(tokenAdvice, "the token is read-only or may not do this: %w", err)
	case "resource_limit_exceeded":
		return fault.Permanentf("Ask Hetzner to raise the limit (Console, Limits), or make the cluster smaller.", "the account's quota is used up: %w", err)
	case "protected":
		return fault.Permanentf("Lift its protection in the Hetzner Console if it is meant to go.", "%w", err)
	case "resource_locked":
		return fault.Permanentf("Only Hetzner's support can unlock it.", "%w", err)
	}
	return fault.Permanentf("Hetzner refuses this request as it stands. Check the cluster file against the message.", "%w", err)
}

// isBusy reports whether the same request can succeed once other work on the resource has ended.
func isBusy(err error) bool {
	_, actionFailed := errors.AsType[*actionError](err)
	return actionFailed || hcloud.IsError(err, "locked", "conflict", "resource_in_use", "service_error")
}

func nameTaken(kind Kind, name string) error {
	return fault.Permanentf("Give the cluster another name, or remove what has this one. `slipway list --cloud` shows what slipway made.",
		"the name is taken: the project has a %s %s that is not this cluster's", kind, name)
}
