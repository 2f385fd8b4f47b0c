package hetzner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// NoStock sells out a server type.
type NoStock struct {
	// ServerType and Location are names. Empty means all.
	ServerType, Location string
	// Hidden leaves the type advertised as available, so that only a create finds out.
	Hidden bool
}

// Withdrawal takes a server type off the market. Servers that have it run on.
type Withdrawal struct {
	// ServerType and Location are as in NoStock.
	ServerType, Location string
	// Stage is how far it has come. Empty means Retired.
	Stage Stage
}

// Stage is a step in a Withdrawal.
type Stage string

const (
	// Deprecated types have a last day in the future, and can still be ordered.
	Deprecated Stage = "deprecated"
	// Retired types are listed and priced, but cannot be ordered.
	Retired Stage = "retired"
	// Unlisted types are in neither the list of types nor the price list.
	Unlisted Stage = "unlisted"
)

// stages are in the order in which they come.
var stages = []string{string(Deprecated), string(Retired), string(Unlisted)}

const noticeMonths = 3

var notice = &schema.DeprecationInfo{Announced: timestamp(), UnavailableAfter: timestamp().AddDate(0, noticeMonths, 0)}

func isSold(offer schema.ServerTypeLocation) bool {
	return offer.Deprecation == nil || offer.Deprecation.UnavailableAfter.After(time.Now())
}

// advertise returns a type as it is on offer now.
func (p *project) advertise(t schema.ServerType) schema.ServerType {
	listed := func(location string) bool { return p.api.stageLocked(t.Name, location) != Unlisted }
	t.Prices = keep(t.Prices, func(price schema.PricingServerTypePrice) bool { return listed(price.Location) })
	t.Locations = keep(t.Locations, func(offer schema.ServerTypeLocation) bool { return listed(offer.Name) })
	t.Locations = each(t.Locations, func(offer schema.ServerTypeLocation) schema.ServerTypeLocation {
		switch p.api.stageLocked(t.Name, offer.Name) {
		case Deprecated:
			offer.Deprecation = cmp.Or(offer.Deprecation, notice)
		case Retired:
			offer.Deprecation = retirement
		}
		advertised, _ := p.api.stockLocked(t.Name, offer.Name)
		offer.Available = advertised && isSold(offer)
		return offer
	})
	return t
}

// stageLocked is the furthest that any withdrawal has taken a type, or nothing.
func (a *API) stageLocked(serverType, location string) (stage Stage) {
	for _, f := range a.faults {
		w, ok := f.fault.(Withdrawal)
		if ok && matches(w.ServerType, serverType) && matches(w.Location, location) &&
			slices.Index(stages, string(w.stage())) > slices.Index(stages, string(stage)) {
			stage = w.stage()
		}
	}
	return stage
}

func (f Withdrawal) stage() Stage { return cmp.Or(f.Stage, Retired) }

// stockLocked reports whether a type is advertised as available, and whether it really is.
func (a *API) stockLocked(serverType, location string) (advertised, inStock bool) {
	advertised, inStock = true, true
	for _, f := range a.faults {
		if out, ok := f.fault.(NoStock); ok && matches(out.ServerType, serverType) && matches(out.Location, location) {
			advertised, inStock = advertised && out.Hidden, false
		}
	}
	return advertised, inStock
}

func (f NoStock) validate() error { return validateOffer(f.ServerType, f.Location) }

func (f Withdrawal) validate() error {
	return errors.Join(validateOffer(f.ServerType, f.Location), oneOf("stage", string(f.stage()), stages))
}

func validateOffer(serverType, location string) error {
	for _, t := range serverTypes {
		for _, offer := range t.Locations {
			if matches(serverType, t.Name) && matches(location, offer.Name) {
				return nil
			}
		}
	}
	return fmt.Errorf("no server type %q is offered in location %q", cmp.Or(serverType, "*"), cmp.Or(location, "*"))
}
