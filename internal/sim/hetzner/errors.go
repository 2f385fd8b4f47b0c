package hetzner

import (
	"errors"
	"fmt"
	"net/http"
)

// statusOf gives the HTTP status of each error code.
var statusOf = map[string]int{
	"json_error":                              http.StatusBadRequest,
	"unauthorized":                            http.StatusUnauthorized,
	"token_readonly":                          http.StatusUnauthorized,
	"forbidden":                               http.StatusForbidden,
	"maintenance":                             http.StatusForbidden,
	"resource_limit_exceeded":                 http.StatusForbidden,
	"not_found":                               http.StatusNotFound,
	"firewall_resource_not_found":             http.StatusNotFound,
	"method_not_allowed":                      http.StatusMethodNotAllowed,
	"uniqueness_error":                        http.StatusConflict,
	"conflict":                                http.StatusConflict,
	"deprecated_api_endpoint":                 http.StatusGone,
	"resource_unavailable":                    http.StatusPreconditionFailed,
	"source_port_already_used":                http.StatusPreconditionFailed,
	"invalid_input":                           http.StatusUnprocessableEntity,
	"service_error":                           http.StatusUnprocessableEntity,
	"unsupported_error":                       http.StatusUnprocessableEntity,
	"placement_error":                         http.StatusUnprocessableEntity,
	"no_space_left_in_location":               http.StatusUnprocessableEntity,
	"no_subnet_available":                     http.StatusUnprocessableEntity,
	"ip_not_available":                        http.StatusUnprocessableEntity,
	"resource_in_use":                         http.StatusUnprocessableEntity,
	"must_be_unassigned":                      http.StatusUnprocessableEntity,
	"firewall_already_applied":                http.StatusUnprocessableEntity,
	"firewall_managed_by_label_selector":      http.StatusUnprocessableEntity,
	"private_net_only_server":                 http.StatusUnprocessableEntity,
	"target_already_defined":                  http.StatusUnprocessableEntity,
	"load_balancer_not_attached_to_network":   http.StatusUnprocessableEntity,
	"resolve_cloud_private_targets_error":     http.StatusUnprocessableEntity,
	"resolve_cloud_public_targets_error":      http.StatusUnprocessableEntity,
	"load_balancer_public_interface_disabled": http.StatusUnprocessableEntity,
	"load_balancer_already_attached":          http.StatusUnprocessableEntity,
	"server_already_attached":                 http.StatusUnprocessableEntity,
	"locked":                                  http.StatusLocked,
	"protected":                               http.StatusLocked,
	"resource_locked":                         http.StatusLocked,
	"rate_limit_exceeded":                     http.StatusTooManyRequests,
	"server_error":                            http.StatusInternalServerError,
	"bad_gateway":                             http.StatusBadGateway,
	"unavailable":                             http.StatusServiceUnavailable,
	"timeout":                                 http.StatusGatewayTimeout,
}

// refusal is an error as the API sends it.
type refusal struct {
	Code    string   `json:"code"`
	Message string   `json:"message"`
	Details *details `json:"details"`
}

type details struct {
	Fields []detail `json:"fields,omitempty"`
	Limits []detail `json:"limits,omitempty"`
}

type detail struct {
	Name     string   `json:"name"`
	Messages []string `json:"messages,omitempty"`
}

func (r *refusal) Error() string { return fmt.Sprintf("%s (%s)", r.Message, r.Code) }

func refuse(code, format string, args ...any) *refusal {
	return &refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// asRefusal returns the refusal in err, or one with the given code.
func asRefusal(err error, code string) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known
	}
	return refuse(code, "%v", err)
}

// notSimulated avoids not_found, which a client takes for a successful delete.
func notSimulated(what string) error {
	return refuse("unsupported_error", "the simulator does not model %s", what)
}

func invalid(field, format string, args ...any) error {
	return invalidFields([]detail{{Name: field, Messages: []string{fmt.Sprintf(format, args...)}}})
}

func invalidFields(fields []detail) error {
	err := refuse("invalid_input", "invalid input in field '%s': %s", fields[0].Name, fields[0].Messages[0])
	err.Details = &details{Fields: fields}
	return err
}

func notUnique(kind, field string) error {
	err := refuse("uniqueness_error", "%s %s is already used", kind, field)
	err.Details = &details{Fields: []detail{{Name: field}}}
	return err
}

func limitExceeded(what string) error {
	err := refuse("resource_limit_exceeded", "%s limit exceeded", what)
	err.Details = &details{Limits: []detail{{Name: what + "_limit"}}}
	return err
}
