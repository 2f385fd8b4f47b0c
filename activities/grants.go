package activities

import (
	"context"

	"github.com/slipway/slipway/internal/access"
)

// Access is a cluster with the grants that it should have.
type Access struct {
	InCluster
	// NewRole must exist.
	NewRole string `json:"newRole,omitempty"`
}

// SetGrants gives access to the cluster's colleagues, and takes it from all others that slipway once gave it to.
func (a *Activities) SetGrants(ctx context.Context, in Access) error {
	return a.inside(ctx, in.InCluster, func(s *access.Session) error {
		if in.NewRole != "" {
			if err := s.CheckRole(ctx, in.NewRole); err != nil {
				return err
			}
		}
		return s.SetGrants(ctx, in.Cluster.Grants)
	})
}
