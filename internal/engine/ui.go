package engine

import (
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
)

// startUI serves Temporal's web UI behind the guard.
func (e Engine) startUI(listener net.Listener, info Info) (stop func(), err error) {
	routes, err := uiRoutes(info, e.path(identityFile))
	if err != nil {
		return nil, err
	}
	key, err := e.renewUIKey()
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:           newGuard(key, addressOf(listener).Port(), routes),
		ReadHeaderTimeout: 10 * time.Second,
	}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

// uiRoutes mounts the UI's routes itself, since its own server cannot put a check in front of all.
func uiRoutes(info Info, identity string) (http.Handler, error) {
	settings, err := uiconfig.NewConfigProviderWithRefresh(&uiconfig.Config{
		TemporalGRPCAddress: info.Address,
		DefaultNamespace:    info.Namespace,
		EnableUI:            true,
		DisableNewsFetch:    true,
		TLS: uiconfig.TLS{
			CaFile:                 identity,
			CertFile:               identity,
			KeyFile:                identity,
			ServerName:             serverName,
			EnableHostVerification: true,
		},
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}

	routes := echo.New()
	routes.Use(middleware.Secure())
	if err := route.SetAPIRoutes(routes, settings, nil); err != nil {
		return nil, err
	}
	route.SetRenderRoute(routes, "/")
	return routes, route.SetUIRoutes(routes, "", assets, settings)
}
