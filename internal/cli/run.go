package cli

import (
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server"
)

func newRun(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the bridge and the functions in one process",
		Long: `Run the bridge and the functions in one process, until SIGTERM.

Settings come from the environment; docs/settings.md lists them. With none,
lbreg starts a NATS server of its own on 127.0.0.1:4222. A function that has a
URL in the settings is not run here: the dispatcher posts its events there.`,
		Args: cobra.NoArgs,
	}
	list := cmd.Flags().StringSlice("components", []string{"*"},
		"what to run, of "+strings.Join(server.ComponentNames, ", ")+"; * is all, and -name leaves one out")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := server.LoadSettings()
		if err != nil {
			return err
		}
		components, err := server.Choose(*list, settings)
		if err != nil {
			return err
		}
		return c.untilStopped(cmd, settings, components.String(), func(client *kube.Client, log *slog.Logger) error {
			return server.Run(cmd.Context(), components, currentVersion().Version, settings, client, log)
		})
	}
	return cmd
}

// untilStopped runs a server, for which a signal is a clean end.
func (c *cluster) untilStopped(
	cmd *cobra.Command, settings server.Settings, components string, run func(*kube.Client, *slog.Logger) error,
) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	server.PaceGC()
	log := settings.Logger(cmd.ErrOrStderr())
	klog.SetSlogLogger(log.With("component", "client-go"))
	log.Info("starting", "version", currentVersion().Version, "cluster", client.Host, "components", components)
	if err := run(client, log); err != nil && cmd.Context().Err() == nil {
		return err
	}
	log.Info("stopped")
	return nil
}
