package host

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/lbreg/lbreg/internal/bus"
)

// NatsOptions are the credentials and TLS settings for a client of the given URLs.
func (s Settings) NatsOptions(urls string) []nats.Option {
	var options []nats.Option
	user := s.NatsUser
	if user != "" {
		options = append(options, nats.UserInfo(user, s.NatsPassword))
	}
	if first, err := natsURL(strings.Split(urls, ",")[0]); err == nil {
		if _, named := first.User.Password(); named {
			user = first.User.Username()
		}
	}
	if user != "" {
		// With an inbox of its own, a user can be kept from reading the replies to others.
		options = append(options, nats.CustomInboxPrefix(nats.InboxPrefix+bus.Token(user)))
	}
	if s.NatsCredsFile != "" {
		options = append(options, nats.UserCredentials(s.NatsCredsFile))
	}
	if s.NatsCaFile != "" {
		options = append(options, nats.RootCAs(s.NatsCaFile))
	}
	if s.NatsCertFile != "" {
		options = append(options, nats.ClientCert(s.NatsCertFile, s.NatsKeyFile))
	}
	return options
}

func (s Settings) checkNats() error {
	for server := range strings.SplitSeq(s.NatsUrl, ",") {
		if _, err := natsURL(server); err != nil {
			// The parser's own error would show a password.
			return errors.New("LBREG_NATS_URL is not a list of URLs: give one such as nats://host:4222, and the password in LBREG_NATS_PASSWORD")
		}
	}
	switch {
	case s.NatsPassword != "" && s.NatsUser == "":
		return errors.New("LBREG_NATS_PASSWORD is set without a user: set LBREG_NATS_USER too")
	case (s.NatsCertFile == "") != (s.NatsKeyFile == ""):
		return errors.New("set both LBREG_NATS_CERT_FILE and LBREG_NATS_KEY_FILE, or neither")
	}
	for name, path := range map[string]string{"CREDS": s.NatsCredsFile, "CA": s.NatsCaFile, "CERT": s.NatsCertFile, "KEY": s.NatsKeyFile} {
		if _, err := os.Stat(path); path != "" && err != nil {
			return fmt.Errorf("LBREG_NATS_%s_FILE does not name a file: %w", name, errors.Unwrap(err))
		}
	}
	return nil
}

// natsURL parses one server's address, whose scheme NATS lets users leave out.
func natsURL(server string) (*url.URL, error) {
	if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
		server = "nats://" + server
	}
	return url.Parse(server)
}
