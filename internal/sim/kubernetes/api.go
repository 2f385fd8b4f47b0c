package kubernetes

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	healthPaths = []string{"/readyz", "/livez", "/healthz"}

	errUnauthorized = apierrors.NewUnauthorized("Unauthorized")
	errNoSuchPath   = statusError(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
)

// api is the API server of one control plane.
type api struct {
	node    *Node
	version string
}

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	time.Sleep(a.node.cluster.world.options.Waits.NodeRoundTrip)
	if err := a.serve(w, r); err != nil {
		var known *apierrors.StatusError
		if !errors.As(err, &known) {
			known = apierrors.NewInternalError(err)
		}
		status := known.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		writeJSON(w, int(status.Code), status)
	}
}

func (a api) serve(w http.ResponseWriter, r *http.Request) error {
	c := a.node.cluster
	if err := c.authorize(r); err != nil {
		return err
	}
	if r.Method == http.MethodGet && a.serveDiscovery(w, r.URL.Path) {
		return nil
	}
	if !a.reachesEtcd() {
		return errors.New("etcdserver: no leader")
	}
	if slices.Contains(healthPaths, r.URL.Path) {
		_, _ = io.WriteString(w, "ok")
		return nil
	}
	return c.serveResource(w, r)
}

func (a api) reachesEtcd() bool {
	c := a.node.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.etcd.hasQuorum() && slices.Contains(c.etcd.voters, a.node)
}

func statusError(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}

// notModelled refuses something that a real API server would do.
func notModelled(what string) error {
	return statusError(http.StatusNotImplemented, metav1.StatusReasonUnknown, "the simulator does not model "+what)
}

func writeJSON[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}
