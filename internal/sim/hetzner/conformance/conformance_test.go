package conformance_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/hetzner/conformance"
)

func TestCheckerBlamesTheSideAtFault(t *testing.T) {
	checker, err := conformance.Load("../../../../../shared/data/hcloud-openapi.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the OpenAPI document is absent")
	}
	require.NoError(t, err)
	const refusal = `{"error":{"code":"locked","message":"busy","details":null}}`
	for name, tc := range map[string]struct {
		method, path, body string
		status             int
		answer, blamed     string
	}{
		"all is well":             {"POST", "/v1/ssh_keys", `{"name":"a","public_key":"b"}`, 423, refusal, ""},
		"missing request field":   {"POST", "/v1/ssh_keys", `{"name":"a"}`, 423, refusal, "request"},
		"bad query value":         {"GET", "/v1/servers?status=asleep", "", 423, refusal, "request"},
		"unknown route":           {"GET", "/v1/teapots", "", 423, refusal, "request"},
		"incomplete resource":     {"GET", "/v1/ssh_keys/7", "", 200, `{"ssh_key":{"id":7}}`, "answer"},
		"null for a list":         {"GET", "/v1/actions?id=1", "", 200, `{"actions":null}`, "answer"},
		"error without a message": {"GET", "/v1/servers/7", "", 404, `{"error":{"code":"not_found"}}`, "answer"},
		"outdated status":         {"DELETE", "/v1/load_balancers/7", "", 204, "", "answer"},
	} {
		t.Run(name, func(t *testing.T) {
			api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(tc.status)
				_, _ = io.WriteString(w, tc.answer)
			})
			request := httptest.NewRequest(tc.method, tc.path, strings.NewReader(tc.body))
			request.Header.Set("Content-Type", "application/json")
			var violations []conformance.Violation
			got := httptest.NewRecorder()
			checker.Wrap(api, func(v conformance.Violation) { violations = append(violations, v) }).ServeHTTP(got, request)

			require.Equal(t, tc.status, got.Code)
			require.Equal(t, tc.answer, got.Body.String())
			if tc.blamed == "" {
				require.Empty(t, violations)
				return
			}
			require.Len(t, violations, 1)
			require.ErrorContains(t, violations[0], "the "+tc.blamed+" breaks")
		})
	}
}
