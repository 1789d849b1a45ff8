package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/election"
	"github.com/lbreg/lbreg/internal/kube"
)

type releaseReport struct {
	Registrars []releasedRegistrar `json:"registrars"`
	NodeCleans int                 `json:"nodeCleans"`
}

type releasedRegistrar struct {
	Name string `json:"name"`
	// Backends stay in the balancer. Draining are those that lbreg had set draining.
	Backends []string `json:"backends"`
	Draining []string `json:"draining,omitempty"`
}

func newRelease(c *cluster) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "release (REGISTRAR... | --all)",
		Short: "Let go of registrars and NodeCleans, and leave the balancers as they are",
		Long: `Clear the ledger and finalizer of registrars, and with --all delete every
NodeClean too. No balancer is touched.

To roll back or uninstall, stop lbreg first: --all refuses while it runs.
To adopt a registrar that was restored from another cluster, or to let go of one
whose deletion is stuck, name it; lbreg may keep running.`,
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
		if all {
			if err := requireStopped(cmd.Context(), client); err != nil {
				return err
			}
		}
		report, err := release(cmd.Context(), client, names)
		if err != nil {
			return err
		}
		return render(cmd.OutOrStdout(), o, report, printRelease)
	}
	return cmd
}

func requireStopped(ctx context.Context, client *kube.Client) error {
	lease, err := election.Live(ctx, client)
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("cannot tell whether lbreg is still running (ask for list on leases, or name the registrars): %w", err)
	case err != nil:
		return client.Unreachable(err)
	case lease != nil:
		return fmt.Errorf("lbreg is still running as %s, and would take everything up again: stop it first, as with kubectl -n %s scale deployment -l app.kubernetes.io/name=lbreg --replicas=0",
			*lease.Spec.HolderIdentity, lease.Namespace)
	}
	return nil
}

// release works with either CRD gone, so that uninstalling can go in any order.
func release(ctx context.Context, client *kube.Client, names []string) (releaseReport, error) {
	report := releaseReport{Registrars: []releasedRegistrar{}}
	registrars, _, err := client.ListRegistrars(ctx)
	if err != nil {
		return report, client.Unreachable(err)
	}
	if registrars, err = pick(registrars, names); err != nil {
		return report, err
	}
	for _, r := range registrars {
		if err := releaseRegistrar(ctx, client, r.Name); err != nil && !apierrors.IsNotFound(err) {
			return report, fmt.Errorf("release registrar %s: %w", r.Name, err)
		}
		released := releasedRegistrar{Name: r.Name, Backends: []string{}}
		for set, b := range r.Status.Ledger.Backends() {
			if b.Registered {
				released.Backends = append(released.Backends, set+"/"+b.Address)
			}
			if b.Registered && b.OwnsDrain {
				released.Draining = append(released.Draining, set+"/"+b.Address)
			}
		}
		report.Registrars = append(report.Registrars, released)
	}
	if len(names) == 0 {
		report.NodeCleans, err = releaseNodeCleans(ctx, client)
	}
	return report, err
}

func releaseRegistrar(ctx context.Context, client *kube.Client, name string) error {
	_, err := kube.Edit(ctx, client.Registrars, name, func(r *v1alpha1.LBRegistrar) {
		r.Status = v1alpha1.LBRegistrarStatus{ObservedGeneration: -1}
	}, "status")
	if err != nil {
		return err
	}
	_, err = kube.Edit(ctx, client.Registrars, name, func(r *v1alpha1.LBRegistrar) {
		kube.SetFinalizer(r, v1alpha1.DeregisterFinalizer, false)
		delete(r.Annotations, v1alpha1.ClusterAnnotation)
		// A change of status alone would wake no controller.
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.SyncAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	})
	return err
}

func releaseNodeCleans(ctx context.Context, client *kube.Client) (int, error) {
	list, err := client.NodeCleans.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("list NodeCleans: %w", err)
	}
	releases, ctx := errgroup.WithContext(ctx)
	releases.SetLimit(8)
	for _, record := range list.Items {
		releases.Go(func() error {
			_, err := kube.Edit(ctx, client.NodeCleans, record.Name, func(r *v1alpha1.NodeClean) { kube.SetFinalizer(r, v1alpha1.CleanFinalizer, false) })
			if err == nil {
				err = client.NodeCleans.Delete(ctx, record.Name, metav1.DeleteOptions{})
			}
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("release NodeClean %s: %w", record.Name, err)
			}
			return nil
		})
	}
	return len(list.Items), releases.Wait()
}

func printRelease(w io.Writer, report releaseReport) error {
	for _, r := range report.Registrars {
		say(w, "Released %s; its %d backends stay in the balancer.", r.Name, len(r.Backends))
		for _, backend := range r.Draining {
			say(w, "  %s is left draining: remove it, or clear its drain flag, by hand.", backend)
		}
	}
	if report.NodeCleans > 0 || len(report.Registrars) == 0 {
		say(w, "Released and deleted %d NodeCleans.", report.NodeCleans)
	}
	return nil
}
