package hetzner_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/hetzner"
)

func TestErrorStrikesOnlyWhenDue(t *testing.T) {
	w := newWorld(t)
	web, db := w.server("web-1"), w.server("db-1")
	w.inject("error:code=unavailable,method=POST,path=/servers/*/actions/poweron,name=web-*,skip=1,times=2")
	var codes []string
	for _, server := range []*hcloud.Server{web, db, web, db, web, web} {
		codes = append(codes, code(w.Server.Poweron(w.ctx, server)))
	}
	require.Equal(t, []string{accepted, accepted, "unavailable", accepted, "unavailable", accepted}, codes)
}

func TestLostReplyTakesEffect(t *testing.T) {
	w := newWorld(t)
	w.inject("lost-reply:method=POST,path=/servers,times=1")
	require.Contains(t, code(w.Server.Create(w.ctx, serverOptions("web"))), "EOF")
	require.Equal(t, "uniqueness_error", code(w.Server.Create(w.ctx, serverOptions("web"))))
	require.Equal(t, []hetzner.Request{
		{Project: "main", Method: "POST", Path: "/servers", Name: "web", Status: 201},
		{Project: "main", Method: "POST", Path: "/servers", Name: "web", Status: 409},
	}, w.api.Requests())
}

func TestFailedCreateLeavesAServerToDelete(t *testing.T) {
	w := newWorld(t)
	w.inject("failed-action:command=create_server,code=unknown_error")
	result := got(w.Server.Create(w.ctx, serverOptions("web")))
	require.ErrorContains(t, w.Action.WaitFor(w.ctx, result.Action), "unknown_error")
	require.ErrorContains(t, w.Action.WaitFor(w.ctx, result.NextActions...), "create_server failed")
	require.ErrorContains(t, w.Action.WaitFor(w.ctx, got(w.Server.Poweron(w.ctx, result.Server))), "never created")
	require.Empty(t, w.hardware.state(result.Server.ID))
	w.deleteServer(result.Server)
	require.Empty(t, w.api.Inventory("main"))
}

func TestFailedDeleteBringsTheServerBack(t *testing.T) {
	w := newWorld(t)
	server := w.server("web")
	w.inject("failed-action:command=delete_server,times=1")
	require.Error(t, w.Action.WaitFor(w.ctx, got(w.Server.DeleteWithResult(w.ctx, server)).Action))
	require.Equal(t, hcloud.ServerStatusRunning, w.reread(server).Status)
	require.Equal(t, "disk", w.hardware.state(server.ID))
	w.deleteServer(server)
}

func TestNoStock(t *testing.T) {
	w := newWorld(t)
	for fault, advertised := range map[string]bool{"no-stock:type=cx23,location=fsn1": false, "no-stock:type=cx23,hidden=true": true} {
		restock := w.inject(fault)
		offers := got(w.ServerType.GetByName(w.ctx, "cx23")).Locations
		require.Equal(t, advertised, offers[0].Available)
		require.True(t, offers[1].Available)
		require.Equal(t, "resource_unavailable", code(w.Server.Create(w.ctx, serverOptions("web"))))
		restock()
	}
	w.server("web")
}

func TestWithdrawnType(t *testing.T) {
	w := newWorld(t)
	priced := func() bool {
		return slices.ContainsFunc(got(w.Pricing.Get(w.ctx)).ServerTypes, func(p hcloud.ServerTypePricing) bool { return p.ServerType.Name == "cx23" })
	}
	offers := func() []hcloud.ServerTypeLocation { return got(w.ServerType.GetByName(w.ctx, "cx23")).Locations }

	w.inject("withdrawn:type=cx23,stage=deprecated")
	require.True(t, offers()[0].UnavailableAfter().After(time.Now()))
	require.True(t, offers()[0].Available)
	server := w.server("old")

	w.inject("withdrawn:type=cx23,location=fsn1")
	require.Equal(t, []bool{false, true}, []bool{offers()[0].Available, offers()[1].Available})
	require.Equal(t, "invalid_input", code(w.Server.Create(w.ctx, serverOptions("new"))))
	w.inject("withdrawn:type=cx23")
	require.Equal(t, "invalid_input", code(w.Server.Create(w.ctx, serverOptions("new"))))
	require.True(t, priced())

	relist := w.inject("withdrawn:type=cx23,stage=unlisted")
	require.Nil(t, got(w.ServerType.GetByName(w.ctx, "cx23")))
	require.False(t, priced())
	require.Equal(t, "cx23", w.reread(server).ServerType.Name)
	relist()
	require.True(t, priced())
}

func TestQuotasSpanProjects(t *testing.T) {
	w := newWorld(t)
	w.server("first")
	for _, fault := range []string{"quota:resource=servers,limit=1", "quota:resource=cores,limit=3", "quota:resource=primary_ips,limit=3"} {
		raise := w.inject(fault)
		require.Equal(t, "resource_limit_exceeded", code(w.client("other").Server.Create(w.ctx, serverOptions("second"))), fault)
		raise()
	}
	require.Empty(t, w.api.Inventory("other"))
	w.inject("quota:resource=cores,limit=4")
	w.server("second")
}

func TestHooksHoldARequestOnEitherSideOfItsEffect(t *testing.T) {
	w := newWorld(t)
	ctx, hangUp := context.WithCancel(w.ctx)
	defer hangUp()
	seen := make(chan int, 2)
	w.api.Before(func(context.Context, hetzner.Request) { seen <- len(w.api.Inventory("main")) })
	w.api.After(func(held context.Context, _ hetzner.Request) {
		hangUp()
		<-held.Done()
		seen <- len(w.api.Inventory("main"))
	})
	_, _, err := w.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{Name: "key", PublicKey: publicKey()})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, []int{0, 1}, []int{<-seen, <-seen})
}

func TestParseFaultRefusesWhatCouldNeverStrike(t *testing.T) {
	for text, want := range map[string]string{
		"flood":                            `unknown kind of fault "flood"`,
		"error:code=oops":                  `code "oops" is not one of`,
		"error:code=locked,path=/server":   "no request matches",
		"error:code=locked,method=post":    "no request matches",
		"error:code=locked,tmes=1":         `error has no setting "tmes"`,
		"error:code=locked,code=conflict":  `give "code" once`,
		"lost-reply:times=twice":           `times cannot be "twice"`,
		"lost-reply:skip=-1":               "0 or more",
		"lost-reply:name=[":                "syntax error",
		"failed-action:command=poweron":    "start_server",
		"no-stock:type=cax11,location=ash": `no server type "cax11" is offered in location "ash"`,
		"withdrawn:stage=soon":             `stage "soon" is not one of`,
		"quota:resource=servers":           "limit is missing",
		"quota:resource=teapots,limit=1":   `resource "teapots" is not one of`,
	} {
		_, err := hetzner.ParseFault(text)
		require.ErrorContains(t, err, want, text)
	}
}
