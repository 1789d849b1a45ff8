package cli

import (
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/plugins"
)

func newPlugins(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugins",
		Short: "List the plugins that answer on NATS",
		Args:  cobra.NoArgs,
	}
	timeout := cmd.Flags().Duration("timeout", time.Second, "how long to listen for answers")
	o, server := addOutput(cmd), addNATS(cmd, c)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		b, err := server.connect(cmd, incluster.Read)
		if err != nil {
			return err
		}
		defer b.Close()
		list, err := plugins.List(cmd.Context(), b.Bus, *timeout)
		if err != nil {
			return err
		}
		return render(cmd.OutOrStdout(), o, list, printPlugins)
	}
	return cmd
}

func printPlugins(w io.Writer, list []plugins.Listed) error {
	if len(list) == 0 {
		say(w, "No plugin answers.")
		return nil
	}
	t := newTable(w, "NAME", "VERSION", "PROTOCOL", "REPLICAS", "OFFERS", "PROBLEM")
	for _, p := range list {
		offers := strings.Join(p.Offers, ",")
		t.row(p.Name, p.Version, strconv.Itoa(p.Protocol), strconv.Itoa(p.Replicas), offers, p.Problem)
	}
	return t.Flush()
}

// plugins returns a client that connects when a plugin is first called, so that most plans need no NATS.
func (s *natsServer) plugins(cmd *cobra.Command) (client plugins.Client, disconnect func()) {
	var connected *incluster.Connection
	client.Connect = sync.OnceValues(func() (_ plugins.Caller, err error) {
		// A plan may try a plugin that runs elsewhere, so an address counts even beside --context.
		if connected, err = s.open(cmd, incluster.Operate, s.cluster.named() && !s.hasAddress()); err != nil {
			return nil, err
		}
		return connected.Bus, nil
	})
	return client, func() {
		if connected != nil {
			connected.Close()
		}
	}
}
