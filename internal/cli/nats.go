package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	neturl "net/url"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/host"
)

// natsServer is the flag that says where NATS is. Credentials come from the environment alone.
type natsServer struct{ url string }

func addNATS(cmd *cobra.Command) *natsServer {
	s := &natsServer{}
	cmd.PersistentFlags().StringVar(&s.url, "nats", "", "URL of NATS (default LBREG_NATS_URL, else LBREG_NATS_LISTEN, else nats://127.0.0.1:4222)")
	return s
}

func (s *natsServer) connect(cmd *cobra.Command) (*bus.Bus, error) {
	settings, err := host.LoadSettings()
	if err != nil {
		return nil, err
	}
	url := cmp.Or(s.url, settings.NatsUrl, settings.NatsListen)
	// A refused request shows only in this log; its caller sees a timeout.
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	b, err := bus.Connect(url, log, append(settings.NatsOptions(url), nats.RetryOnFailedConnect(false))...)
	if _, unparsed := errors.AsType[*neturl.Error](err); unparsed {
		return nil, errors.New("--nats is not a URL: give one such as nats://127.0.0.1:4222") // the parser's error would show a password
	}
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("%w: set LBREG_NATS_USER (reader will do) and LBREG_NATS_PASSWORD", err)
	case err != nil:
		return nil, fmt.Errorf("%w\nfor a cluster's NATS, leave this running: kubectl -n %s port-forward deployment/lbreg 4222 (on Knative, service/lbreg-nats); for another, give --nats URL", err, settings.Namespace)
	}
	return b, nil
}
