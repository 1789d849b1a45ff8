package cli

import (
	"errors"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server"
)

func newServe(c *cluster) *cobra.Command {
	return &cobra.Command{
		Use:   "serve (nodeevents | reconcile | status)",
		Short: "Run one function behind HTTP, as a Knative Service does",
		Long: `Take CloudEvents on $PORT (8080 by default) and hand them to one function,
until SIGTERM. Only the ServiceAccount in LBREG_CALLER may post.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(bus.Functions, bus.Function(args[0])) {
				return errors.New("name one function: nodeevents, reconcile or status")
			}
			settings, err := server.LoadSettings()
			if err != nil {
				return err
			}
			return c.untilStopped(cmd, settings, args[0], func(client *kube.Client, log *slog.Logger) error {
				return server.Serve(cmd.Context(), bus.Function(args[0]), settings, client, log)
			})
		},
	}
}
