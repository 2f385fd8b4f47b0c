package kubernetes

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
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

// authorize admits system:masters to everything. Roles are stored and not
// evaluated, so all other users get only what is public. k3s, unlike kubeadm,
// turns anonymous requests off.
func (c *Cluster) authorize(r *http.Request) error {
	user := "system:anonymous"
	if certificates := r.TLS.PeerCertificates; len(certificates) > 0 {
		if c.clientCA.verify(certificates[0], x509.ExtKeyUsageClientAuth, "") != nil {
			return errUnauthorized
		}
		if slices.Contains(certificates[0].Subject.Organization, "system:masters") {
			return nil
		}
		user = certificates[0].Subject.CommonName
	} else if c.config.Distribution == K3s {
		return errUnauthorized
	}
	if slices.Contains(healthPaths, r.URL.Path) || r.URL.Path == "/version" {
		return nil
	}
	return statusError(http.StatusForbidden, metav1.StatusReasonForbidden, fmt.Sprintf("forbidden: User %q cannot use path %q", user, r.URL.Path))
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
