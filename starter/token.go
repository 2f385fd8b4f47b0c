package starter

import (
	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/workflows"
)

func (a *app) tokenCommand() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Give a cluster this shell's Hetzner token",
		Long: `Swap this shell's Hetzner token into a cluster's record, and into the Secret that its controllers read.
It must be a Read & Write token of the same project. Revoke the old one when this has finished.`,
		Example: "  HCLOUD_TOKEN=... slipway token prod",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			token, err := environment.Token()
			if err != nil {
				return badInput{err}
			}
			key, err := a.key()
			if err != nil {
				return err
			}
			c, _, err := a.openRecord(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.submit(cmd.Context(), c, detach, workflows.TokenRequest, workflows.TokenSwap{Token: key.Seal(token)})
		},
	}
	detachFlag(cmd, &detach)
	return cmd
}
