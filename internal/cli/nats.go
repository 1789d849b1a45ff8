package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	neturl "net/url"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/server"
)

// natsServer chooses the NATS that a command uses: the one that --nats names, or a cluster's.
type natsServer struct {
	url     string
	cluster *cluster
	// chosen means that the cluster has been chosen, so nothing else may answer when a command connects again.
	chosen bool
}

func addNATS(cmd *cobra.Command, c *cluster) *natsServer {
	s := &natsServer{cluster: c}
	cmd.PersistentFlags().StringVar(&s.url, "nats", "",
		"URL of NATS (default that of --context; without it LBREG_NATS_URL, an lbreg on this machine, "+
			"or the current context's)")
	return s
}

// connect is for commands that use NATS alone. Unless it was given an address, it says on stderr what answered.
func (s *natsServer) connect(cmd *cobra.Command, purpose incluster.Purpose) (*incluster.Connection, error) {
	if s.url != "" && s.cluster.named() {
		return nil, errors.New("--nats chooses a server, and --context or --kubeconfig a cluster's: give only one")
	}
	return s.open(cmd, purpose, s.cluster.named())
}

// open ignores the addresses in the environment if onlyCluster is set, since they may be another cluster's.
func (s *natsServer) open(
	cmd *cobra.Command, purpose incluster.Purpose, onlyCluster bool,
) (*incluster.Connection, error) {
	settings, err := server.LoadSettings()
	if err != nil {
		return nil, err
	}
	if onlyCluster || s.chosen {
		return s.inCluster(cmd, purpose, settings)
	}
	b, err := s.dial(cmd, settings)
	switch {
	case errors.Is(err, nats.ErrNoServers) && !s.hasAddress():
		return s.inCluster(cmd, purpose, settings)
	case err != nil:
		return nil, err
	case !s.hasAddress():
		say(cmd.ErrOrStderr(), "Answered by the NATS at %s on this machine. For a cluster's, give --context.",
			settings.NatsListen)
	}
	return &incluster.Connection{Bus: b}, nil
}

func (s *natsServer) hasAddress() bool {
	return cmp.Or(s.url, os.Getenv("LBREG_NATS_URL"), os.Getenv("LBREG_NATS_LISTEN")) != ""
}

func (s *natsServer) inCluster(
	cmd *cobra.Command, purpose incluster.Purpose, settings server.Settings,
) (c *incluster.Connection, err error) {
	s.chosen = true
	config, err := s.cluster.config()
	if err != nil {
		return nil, fmt.Errorf("%w\nto use NATS without a cluster, give --nats URL", err)
	}
	install, err := incluster.Find(cmd.Context(), config, os.Getenv(namespaceVariable))
	if err == nil {
		c, err = s.ofInstall(cmd, install, purpose, settings)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach lbreg's NATS in %s\n%w", s.cluster.name(config), err)
	}
	say(cmd.ErrOrStderr(), "Answered by %s, through %s.", s.cluster.name(config), c.Server)
	return c, nil
}

func (s *natsServer) ofInstall(
	cmd *cobra.Command, install *incluster.Install, purpose incluster.Purpose, settings server.Settings,
) (*incluster.Connection, error) {
	if len(install.Deployments) == 0 {
		return s.besideCluster(cmd, install, settings)
	}
	return install.Connect(cmd.Context(), purpose, settings.Access, natsLog(cmd))
}

// besideCluster is for an lbreg that runs outside its cluster. The NATS here must show that it is that cluster's.
func (s *natsServer) besideCluster(
	cmd *cobra.Command, install *incluster.Install, settings server.Settings,
) (*incluster.Connection, error) {
	b, err := s.dial(cmd, settings)
	if err == nil {
		if err = s.checkCluster(cmd.Context(), b); err == nil {
			return &incluster.Connection{Bus: b, Server: "the lbreg outside the cluster"}, nil
		}
		b.Close()
	}
	return nil, fmt.Errorf("the cluster has no Deployment of lbreg, whose Lease names %q: "+
		"run the command where it runs, or give --nats URL and no --context\n%w", install.Leader(), err)
}

func (s *natsServer) checkCluster(ctx context.Context, b *bus.Bus) error {
	client, err := s.cluster.client()
	if err != nil {
		return err
	}
	id, err := client.ClusterID(ctx)
	if err != nil {
		return err
	}
	switch snapshot, err := b.NewSnapshotReader().Read(ctx); {
	case err != nil:
		return fmt.Errorf("the NATS that answers here does not show which cluster it is for: %w", err)
	case snapshot.Cluster != id:
		return errors.New("the NATS that answers here is another cluster's")
	}
	return nil
}

// natsLog shows a refused request, whose caller sees only a timeout.
func natsLog(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// dial takes its credentials from the environment, or from an embedded server on this machine.
func (s *natsServer) dial(cmd *cobra.Command, settings server.Settings) (*bus.Bus, error) {
	url := cmp.Or(s.url, settings.NatsUrl, settings.NatsListen)
	b, err := bus.Connect(url, natsLog(cmd), append(settings.NatsOptions(url), nats.RetryOnFailedConnect(false))...)
	if _, unparsed := errors.AsType[*neturl.Error](err); unparsed {
		// The parser's error would show a password.
		return nil, errors.New("--nats is not a URL: give one such as nats://127.0.0.1:4222")
	}
	const useContext = "for a cluster's NATS, give --context and no --nats"
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("%w: set LBREG_NATS_USER (reader will do) and LBREG_NATS_PASSWORD\n"+
			"beside an embedded server, lbreg credentials --embedded reader prints them; %s", err, useContext)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("%w: set LBREG_NATS_CA_FILE; on Knative, it is ca.crt of the Secret lbreg-nats-tls\n%s",
			err, useContext)
	case err != nil:
		return nil, fmt.Errorf("%w\n%s", err, useContext)
	}
	return b, nil
}
