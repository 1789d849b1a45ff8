package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	neturl "net/url"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server"
)

// natsServer is the flag that says where NATS is. Credentials come from the environment,
// or from an embedded server on this machine.
type natsServer struct{ url string }

func addNATS(cmd *cobra.Command) *natsServer {
	s := &natsServer{}
	cmd.PersistentFlags().StringVar(&s.url, "nats", "",
		"URL of NATS (default LBREG_NATS_URL, else LBREG_NATS_LISTEN, else nats://127.0.0.1:4222)")
	return s
}

// connect is for commands that use NATS alone. They cannot follow --context, and would answer for another cluster.
func (s *natsServer) connect(cmd *cobra.Command) (*bus.Bus, error) {
	var given []string
	for _, name := range []string{"kubeconfig", "context"} {
		if flag := cmd.Flag(name); flag.Changed {
			given = append(given, "--"+name, flag.Value.String())
		}
	}
	if flags := strings.Join(given, " "); flags != "" {
		return nil, fmt.Errorf("%s talks to NATS alone, so it cannot take %s\n%s",
			cmd.CommandPath(), flags, forwardHint(flags+" -n lbreg-system"))
	}
	return s.dial(cmd)
}

func forwardHint(kubectlFlags string) string {
	return "for a cluster's NATS, leave this running: kubectl " + kubectlFlags +
		" port-forward deployment/lbreg 4222 (on Knative, service/lbreg-nats); for another, give --nats URL"
}

func (s *natsServer) dial(cmd *cobra.Command) (*bus.Bus, error) {
	settings, err := server.LoadSettings()
	if err != nil {
		return nil, err
	}
	url := cmp.Or(s.url, settings.NatsUrl, settings.NatsListen)
	// A refused request shows only in this log; its caller sees a timeout.
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	b, err := bus.Connect(url, log, append(settings.NatsOptions(url), nats.RetryOnFailedConnect(false))...)
	if _, unparsed := errors.AsType[*neturl.Error](err); unparsed {
		// The parser's error would show a password.
		return nil, errors.New("--nats is not a URL: give one such as nats://127.0.0.1:4222")
	}
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("%w: set LBREG_NATS_USER (reader will do) and LBREG_NATS_PASSWORD\n"+
			"for the embedded server, this prints them: "+
			"kubectl -n %s exec deployment/lbreg -- lbreg credentials --embedded reader", err, settings.Namespace)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("%w: set LBREG_NATS_CA_FILE; on Knative, it is ca.crt of the Secret lbreg-nats-tls", err)
	case err != nil:
		return nil, fmt.Errorf("%w\n%s", err, forwardHint("-n "+settings.Namespace))
	}
	return b, nil
}
