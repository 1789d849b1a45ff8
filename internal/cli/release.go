package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/internal/autoscaler"
	"github.com/lbreg/lbreg/internal/cli/release"
	"github.com/lbreg/lbreg/internal/kube"
)

type releaseReport struct {
	Registrars []release.Registrar `json:"registrars"`
	NodeCleans int                 `json:"nodeCleans"`
	Admission  admission.Removed   `json:"admission,omitzero"`
	// Annotations counts the Nodes that cluster-autoscaler no longer waits for.
	Annotations int `json:"annotations,omitempty"`
}

func newRelease(c *cluster) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "release (REGISTRAR... | --all)",
		Short: "Delete ledgers and finalizers, and leave the balancers as they are",
		Long: `Delete the ledgers and the finalizer of registrars. With --all, delete every
LBLedger, LBHold and NodeClean, the webhooks and the Nodes' annotations, and
open every readiness gate. No balancer is touched.

Before a rollback to an older release, stop lbreg: --all refuses while it runs.
To adopt a registrar that was restored from another cluster, or to finish a
deletion that is stuck, name it; lbreg may keep running.`,
	}
	cmd.Flags().BoolVar(&all, "all", false, "release every registrar and every NodeClean")
	o := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := namesOrAll(names, all); err != nil {
			return err
		}
		client, err := c.client()
		if err != nil {
			return err
		}
		report, err := releaseAll(cmd.Context(), client, names)
		if err != nil && len(report.Registrars)+report.NodeCleans == 0 && report.Admission == (admission.Removed{}) {
			return err
		}
		return errors.Join(err, render(cmd.OutOrStdout(), o, report, printRelease))
	}
	return cmd
}

// releaseAll releases the named registrars, or with no name everything.
func releaseAll(ctx context.Context, client *kube.Client, names []string) (report releaseReport, err error) {
	if len(names) == 0 {
		if err := release.RequireStopped(ctx, client); err != nil {
			return report, err
		}
	}
	registrars, _, err := client.ListRegistrarsOnly(ctx)
	if err != nil {
		return report, client.Unreachable(err)
	}
	if registrars, err = pick(registrars, names); err != nil {
		return report, err
	}
	if report.Registrars, err = release.Registrars(ctx, client, registrars); err != nil || len(names) > 0 {
		return report, err
	}
	orphans, err := release.Orphans(ctx, client)
	if report.Registrars = append(report.Registrars, orphans...); err != nil {
		return report, err
	}
	// One of these that is refused must not leave the others in the way.
	var errs [3]error
	report.Admission, errs[0] = admission.Remove(ctx, client)
	report.Annotations, errs[1] = autoscaler.RemoveAnnotations(ctx, client)
	report.NodeCleans, errs[2] = release.NodeCleans(ctx, client)
	return report, errors.Join(errs[:]...)
}

func printRelease(w io.Writer, report releaseReport) error {
	for _, r := range report.Registrars {
		say(w, "Released %s; its %d backends stay in the balancer.", r.Name, len(r.Backends))
		printLeftovers(w, r)
	}
	if report.NodeCleans > 0 || len(report.Registrars) == 0 {
		say(w, "Released and deleted %d NodeCleans.", report.NodeCleans)
	}
	if removed := report.Admission; removed != (admission.Removed{}) {
		say(w, "Deleted the webhooks and %d LBHolds, and opened %d readiness gates.", removed.Holds, removed.Gates)
	}
	if report.Annotations > 0 {
		say(w, "Removed the annotation for cluster-autoscaler from %d Nodes.", report.Annotations)
	}
	return nil
}
