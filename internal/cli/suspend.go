package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

func newSuspend(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suspend (REGISTRAR... | --all)",
		Short: "Stop registrars from changing their balancers",
		Long: `Stop registrars from changing their balancers, until lbreg unsuspend. A write
that a balancer has already accepted still finishes.

It sets an annotation and leaves the spec alone, so a GitOps tool does not undo it.`,
	}
	return editsRegistrars(cmd, c, func(r *v1alpha1.LBRegistrar) string {
		if !metav1.HasAnnotation(r.ObjectMeta, v1alpha1.SuspendedAnnotation) {
			now := time.Now().UTC().Format(time.RFC3339)
			metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.SuspendedAnnotation, now)
		}
		return "is suspended; even deleted nodes stay in its balancer until: lbreg unsuspend " + r.Name
	})
}

func newUnsuspend(c *cluster) *cobra.Command {
	cmd := &cobra.Command{Use: "unsuspend (REGISTRAR... | --all)", Short: "Undo lbreg suspend"}
	return editsRegistrars(cmd, c, func(r *v1alpha1.LBRegistrar) string {
		delete(r.Annotations, v1alpha1.SuspendedAnnotation)
		if r.Spec.Suspend {
			return "is still suspended by its spec.suspend"
		}
		return "is syncing again"
	})
}

// editsRegistrars makes cmd apply edit to the named registrars, and print what edit says of each.
func editsRegistrars(cmd *cobra.Command, c *cluster, edit func(*v1alpha1.LBRegistrar) string) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "every registrar")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := namesOrAll(names, *all); err != nil {
			return err
		}
		client, err := c.client()
		if err != nil {
			return err
		}
		// It needs no ledger, so it also works when they cannot be read.
		registrars, _, err := client.ListRegistrarsOnly(cmd.Context())
		if err != nil {
			return client.Unreachable(err)
		}
		if registrars, err = pick(registrars, names); err != nil {
			return err
		}
		if len(registrars) == 0 {
			say(cmd.OutOrStdout(), "There are no registrars.")
		}
		// This is for emergencies, so one failure must not leave the rest running.
		var errs []error
		for _, r := range registrars {
			var outcome string
			_, err := kube.Edit(cmd.Context(), client.Registrars, r.Name, func(r *v1alpha1.LBRegistrar) {
				outcome = edit(r)
			})
			if err == nil {
				say(cmd.OutOrStdout(), "%s %s", r.Name, outcome)
			} else if !apierrors.IsNotFound(err) {
				errs = append(errs, fmt.Errorf("%s %s: %w", cmd.Name(), r.Name, err))
			}
		}
		return errors.Join(errs...)
	}
	return cmd
}
