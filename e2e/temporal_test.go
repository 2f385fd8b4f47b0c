package e2e_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

const (
	exported      = `eval "$(slipway env)"` + "\n"
	startWorkflow = `temporal workflow start --task-queue slipway --type Cluster --workflow-id "cluster-$NAME" `
)

func TestTemporalCLIStartsQueriesAndDeletes(t *testing.T) {
	harness.Needs(t, "temporal")
	// Typed input carries no token, so the engine's own counts.
	w := harness.Start(t, harness.OwnEngine)

	w.Script(exported + startWorkflow + `--input '{"pools": [{"name": "control", "role": "control-plane", "type": "cx23"}]}'
		slipway watch "$NAME"`).Exits(harness.Done)

	status := w.RequireRunning(1, 0)
	query := w.Script(exported + `temporal workflow query --workflow-id "cluster-$NAME" --type status -o json`).Exits(harness.Done)
	require.Equal(t, []harness.Status{status}, harness.JSON[struct{ QueryResult []harness.Status }](query).QueryResult)

	signal := exported + `temporal workflow signal --workflow-id "cluster-$NAME" --name delete --input `
	w.Script(signal + `'{"id": "another"}'`).Exits(harness.Done)
	w.RequireRunning(1, 0)
	w.Script(signal + `'{"id": "` + status.ID + `"}'; slipway watch "$NAME"`).Exits(harness.Done)
	w.RequireGone(harness.Snapshot{})
}

func TestUIShowsTheClusterOnlyToWhoeverHasTheLink(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	link := harness.JSON[struct{ URL string }](w.Must("ui", "-o", "json")).URL
	engine := harness.JSON[struct{ UI, Namespace string }](w.Must("engine", "status", "-o", "json"))
	workflow := engine.UI + "/api/v1/namespaces/" + engine.Namespace + "/workflows/" + w.WorkflowID()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	get := func(url string) (int, string) {
		response, err := (&http.Client{Jar: jar}).Get(url)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, string(body)
	}

	status, _ := get(workflow)
	require.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, status)

	get(link)
	status, body := get(workflow)
	require.Equal(t, http.StatusOK, status)
	require.Contains(t, body, w.WorkflowID())
}
