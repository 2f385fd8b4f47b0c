package engine

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
)

const loginPath = "/slipway/login"

// uiKey signs login links and the cookie. Every run has a new one, so what a browser sends to an
// impostor on a dead engine's port is worthless.
type uiKey []byte

func (e Engine) renewUIKey() (uiKey, error) {
	key := uiKey(rand.Text())
	return key, e.writeFile(uiKeyFile, key)
}

func (k uiKey) sign(text string) string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

func (k uiKey) ticket(nonce string) string { return nonce + "." + k.sign("ticket "+nonce) }

// LoginURL is a link that lets one browser into the UI until the engine stops. It works once,
// because other users can read it in the browser's command line.
func (e Engine) LoginURL(info Info) (string, error) {
	key, err := os.ReadFile(e.path(uiKeyFile))
	if err != nil {
		return "", fmt.Errorf("reading the UI's key: %w", err)
	}
	return info.UI + loginPath + "?ticket=" + uiKey(key).ticket(rand.Text()), nil
}

// guard lets only the owner's browser through. The UI behind it acts as the owner for anyone.
type guard struct {
	key    uiKey
	port   uint16
	cookie *http.Cookie
	ui     http.Handler
	spent  sync.Map // the nonces of used tickets
}

func newGuard(key uiKey, port uint16, ui http.Handler) *guard {
	return &guard{
		key:  key,
		port: port,
		cookie: &http.Cookie{
			// Browsers share a host's cookies between its ports, and so between engines.
			Name:     fmt.Sprintf("slipway-%d", port),
			Value:    key.sign("cookie"),
			Path:     "/",
			HttpOnly: true,
			SameSite: http.SameSiteStrictMode,
		},
		// To SameSite, a page on another local port is the same site.
		ui: http.NewCrossOriginProtection().Handler(ui),
	}
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case !namesLoopback(r.Host, g.port):
		// A web page can point its own name at loopback, but cannot hide that name.
		http.Error(w, "This UI answers only at "+hostPort(loopback, g.port)+".", http.StatusForbidden)
	case r.URL.Path == loginPath && (g.redeem(r.URL.Query().Get("ticket")) || g.loggedIn(r)):
		http.SetCookie(w, g.cookie)
		http.Redirect(w, r, "/", http.StatusSeeOther)
	case g.loggedIn(r):
		g.ui.ServeHTTP(w, r)
	default:
		http.Error(w, "Run `slipway ui` for a new login link. Each link works once.", http.StatusUnauthorized)
	}
}

func (g *guard) redeem(ticket string) bool {
	nonce, _, _ := strings.Cut(ticket, ".")
	if !hmac.Equal([]byte(ticket), []byte(g.key.ticket(nonce))) {
		return false
	}
	_, spent := g.spent.LoadOrStore(nonce, true)
	return !spent
}

func (g *guard) loggedIn(r *http.Request) bool {
	cookie, err := r.Cookie(g.cookie.Name)
	return err == nil && hmac.Equal([]byte(cookie.Value), []byte(g.cookie.Value))
}
