package conformance

import (
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// amend applies the known differences between the document and the live API.
func amend(document *openapi3.T) {
	upperCaseStatusRanges(document)

	// Since 2026-10-05 deleting a load balancer answers 201 with an action (hcloud-go v2.52.0).
	deletion := document.Paths.Value("/load_balancers/{id}").Delete.Responses
	deletion.Delete("204")
	deletion.Set("201", document.Paths.Value("/load_balancers/{id}/actions/change_protection").Post.Responses.Value("201"))

	// The document gives "ID or name" as a string. Hetzner's own client sends an ID as a number.
	server := createFields(document, "/servers")
	for _, field := range []*openapi3.SchemaRef{
		server["server_type"], server["image"], server["ssh_keys"].Value.Items,
		createFields(document, "/load_balancers")["load_balancer_type"],
		createFields(document, "/volumes")["location"],
	} {
		field.Value.Type = &openapi3.Types{openapi3.TypeString, openapi3.TypeInteger}
	}
}

// upperCaseStatusRanges turns the document's "4xx" into the standard's "4XX".
func upperCaseStatusRanges(document *openapi3.T) {
	for _, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			for status, response := range operation.Responses.Map() {
				operation.Responses.Set(strings.ToUpper(status), response)
			}
		}
	}
}

func createFields(document *openapi3.T, path string) openapi3.Schemas {
	return document.Paths.Value(path).Post.RequestBody.Value.Content.Get("application/json").Schema.Value.Properties
}
