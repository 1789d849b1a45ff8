package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/wait"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
)

func newDrain(c *cluster) *cobra.Command {
	var drain v1alpha1.DrainRequest
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Take a node out of every balancer, letting its connections finish",
		Long: `Take a node out of every balancer, letting its connections finish. It stays out
until lbreg resume, and its pods are not touched.

The request is written to the node's NodeClean; the running lbreg carries it out.`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&drain.KeepRegistered, "keep-registered", false,
		"leave its backends in their sets, with the drain flag on")
	cmd.Flags().BoolVar(&drain.Force, "force", false,
		"ignore minBackends and skip the drain, which can cut connections")
	await := addWait(cmd, c, "until it is out, or with --keep-registered until it is drained")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		drain.RequestedBy = c.username(cmd.Context())
		err := c.request(cmd.Context(), args[0], func(spec *v1alpha1.NodeCleanSpec) { spec.Drain = &drain })
		if err != nil {
			return err
		}
		say(cmd.OutOrStdout(), "Asked for %s to drain.", args[0])
		if drain.Force {
			say(cmd.OutOrStdout(), "Forced: this ignores minBackends and skips the drain, "+
				"so open connections may be cut and a set may be left empty.")
		}
		if drain.KeepRegistered {
			return await(args[0], v1alpha1.DrainedCondition)
		}
		return await(args[0], v1alpha1.CleanCondition)
	}
	return cmd
}

func newResume(c *cluster) *cobra.Command {
	cmd := &cobra.Command{Use: "resume NODE", Short: "Undo lbreg drain", Args: cobra.ExactArgs(1)}
	await := addWait(cmd, c, "until it is Healthy")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := c.request(cmd.Context(), args[0], func(spec *v1alpha1.NodeCleanSpec) { spec.Drain = nil })
		if err != nil {
			return err
		}
		say(cmd.OutOrStdout(), "Asked for %s to serve again.", args[0])
		return await(args[0], v1alpha1.ReadyCondition)
	}
	return cmd
}

// addWait adds --wait, and returns what follows a NodeClean to a condition if it was given.
func addWait(cmd *cobra.Command, c *cluster, until string) func(node, condition string) error {
	follow := cmd.Flags().Bool("wait", false, "follow the node "+until+"; exit codes are those of lbreg wait")
	timeout := cmd.Flags().Duration("timeout", 10*time.Minute, "with --wait, give up after this long; 0 is never")
	return func(node, condition string) error {
		if !*follow {
			return nil
		}
		config, err := c.config()
		if err != nil {
			return err
		}
		tracker, err := wait.New(config, wait.Options{Timeout: *timeout, Feed: textFeed(cmd)})
		if err != nil {
			return err
		}
		return waitExit(tracker.Condition(cmd.Context(), node, condition))
	}
}

func newRetry(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry NODE",
		Short: "Try a node's phases again now",
		Long: `Try a node's phases again now. Its balancers are read at once, whatever their
backoff, and the time toward "stalled" starts afresh. For Registered, a backend
that was refused is sent again; for Healthy, its health is polled again.`,
		Args: cobra.ExactArgs(1),
	}
	phase := cmd.Flags().String("phase", "", "only this one: Selected, Ready, Registered or Healthy")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		retry := &v1alpha1.RetryRequest{RequestedAt: metav1.NowMicro()}
		if *phase != "" {
			i := slices.IndexFunc(phases, func(p phaseReport) bool {
				return p.Direction == "joining" && strings.EqualFold(string(p.Phase), *phase)
			})
			if i < 0 {
				return fmt.Errorf("--phase %q cannot be tried again: give Selected, Ready, Registered or Healthy",
					*phase)
			}
			retry.Phase = phases[i].Phase
		}
		err := c.request(cmd.Context(), args[0], func(spec *v1alpha1.NodeCleanSpec) { spec.Retry = retry })
		if err != nil {
			return err
		}
		say(cmd.OutOrStdout(), "Asked for %s to be tried again; see: lbreg phases %[1]s", args[0])
		return nil
	}
	return cmd
}

// request writes an operator's intent to a live node's NodeClean, creating it
// if lbreg has not yet.
func (c *cluster) request(ctx context.Context, name string, edit func(*v1alpha1.NodeCleanSpec)) error {
	client, err := c.installed(ctx)
	if err != nil {
		return err
	}
	node, err := kube.Find(ctx, client.CoreV1().Nodes().Get, name)
	if err != nil {
		return err
	}
	if node == nil {
		return fmt.Errorf("there is no node %q: kubectl get nodes lists them", name)
	}
	if record, err := kube.Find(ctx, client.NodeCleans.Get, name); err == nil && record == nil {
		record = projection.NewRecord(name, node.UID, projection.Addresses(node))
		_, err := client.NodeCleans.Create(ctx, record, metav1.CreateOptions{FieldManager: kube.FieldManager})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create NodeClean %s: %w", name, err)
		}
	}
	current := false
	_, err = kube.Edit(ctx, client.NodeCleans, name, func(record *v1alpha1.NodeClean) {
		if current = record.Spec.NodeUID == node.UID && record.DeletionTimestamp == nil; current {
			edit(&record.Spec)
		}
	})
	if err == nil && !current {
		err = fmt.Errorf("an earlier node named %q is still being cleaned up: "+
			"see lbreg phases %[1]s, and try again when it is done", name)
	}
	return err
}
