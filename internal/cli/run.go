package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/lbreg/lbreg/internal/host"
)

func newRun(c *cluster) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the bridge and the functions in one process",
		Long: `Run the bridge and the functions in one process, until SIGTERM.

Settings come from the environment; docs/settings.md lists them. With none,
lbreg starts a NATS server of its own on 127.0.0.1:4222.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := host.LoadSettings()
			if err != nil {
				return err
			}
			client, err := c.client()
			if err != nil {
				return err
			}
			log := settings.Logger(cmd.ErrOrStderr())
			klog.SetSlogLogger(log.With("component", "client-go"))
			log.Info("starting", "version", currentVersion().Version, "cluster", client.Host)
			if err := host.Run(cmd.Context(), settings, client, log); err != nil && cmd.Context().Err() == nil {
				return err
			}
			log.Info("stopped")
			return nil
		},
	}
}
