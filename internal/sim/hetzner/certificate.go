package hetzner

import (
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// certificate is a managed certificate that stays pending: no authority issues it.
type certificate struct {
	record
	domains []string
}

func (*certificate) kind() string { return "certificate" }

// certificateWire corrects schema.Certificate, which cannot say that nothing has been issued.
type certificateWire struct {
	schema.Certificate
	PEM            *string    `json:"certificate"`
	Fingerprint    *string    `json:"fingerprint"`
	NotValidBefore *time.Time `json:"not_valid_before"`
	NotValidAfter  *time.Time `json:"not_valid_after"`
}

func (cert *certificate) wire() any {
	return certificateWire{
		ID: cert.id, Name: cert.name, Labels: cert.labels, Created: cert.created, Type: "managed", DomainNames: cert.domains,
		Status: &schema.CertificateStatusRef{Issuance: "pending", Renewal: "unavailable"}, UsedBy: []schema.CertificateUsedByRef{},
	}
}

func createCertificate(c *call, request schema.CertificateCreateRequest) (reply, error) {
	if request.Type != "managed" || request.Certificate != "" || request.PrivateKey != "" {
		return reply{}, notSimulated("uploaded certificates")
	}
	c.require(len(request.DomainNames) > 0, "domain_names", "is required")
	r, err := newRecord[*certificate](c, request.Name, request.Labels)
	if err != nil {
		return reply{}, err
	}
	cert := &certificate{record: r, domains: request.DomainNames}
	c.add(cert)
	return created(envelope{"certificate": cert.wire(), "action": c.complete(job{command: "create_certificate", subject: cert}).wire()})
}
