package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/internal/autoscaler"
	"github.com/lbreg/lbreg/internal/cli/release"
)

func newCleanup(c *cluster) *cobra.Command {
	return &cobra.Command{
		Use:   "cleanup",
		Short: "After an uninstall, remove what could block the cluster",
		Long: `After an uninstall, delete the webhooks, open every readiness gate, and remove
the finalizers and the Nodes' annotations. helm uninstall runs this itself.

Registrars, ledgers and requested drains stay, so a new install carries on from
them. No balancer is touched. To delete the ledgers too, use lbreg release --all.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, w := cmd.Context(), cmd.OutOrStdout()
			client, err := c.client()
			if err != nil {
				return err
			}
			if err := release.RequireUninstalled(ctx, client); err != nil {
				return err
			}
			// One of these that is refused must not leave the others in the way.
			removed, errAdmission := admission.Remove(ctx, client)
			nodes, errNodes := autoscaler.RemoveAnnotations(ctx, client)
			registrars, errRegistrars := release.RegistrarFinalizers(ctx, client)
			errNodeCleans := release.NodeCleanFinalizers(ctx, client)

			say(w, "Opened %d readiness gates, and removed the annotation of %d Nodes.", removed.Gates, nodes)
			for _, r := range registrars {
				say(w, "The %d backends of %s stay in the balancer, and no longer follow the cluster.",
					len(r.Backends), r.Name)
				printLeftovers(w, r)
			}
			return errors.Join(errAdmission, errNodes, errRegistrars, errNodeCleans)
		},
	}
}

// printLeftovers says what a person has to do about the backends that lbreg has left.
func printLeftovers(w io.Writer, r release.Registrar) {
	for _, backend := range r.Draining {
		say(w, "  %s is left draining: remove it, or clear its drain flag, by hand.", backend)
	}
	for _, warning := range r.Warnings {
		say(w, "  Warning: %s.", warning)
	}
}
