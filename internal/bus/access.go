package bus

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
)

// Access is the settings for connecting to NATS, for lbreg and its plugins.
// envconfig derives each variable's name from the field's. The JSON tags are for /configz.
type Access struct {
	NatsUrl       string `split_words:"true" json:"LBREG_NATS_URL"` //nolint:revive // spelled like the other names
	NatsUser      string `split_words:"true" json:"LBREG_NATS_USER"`
	NatsPassword  string `split_words:"true" json:"LBREG_NATS_PASSWORD"`
	NatsCredsFile string `split_words:"true" json:"LBREG_NATS_CREDS_FILE"`
	NatsCaFile    string `split_words:"true" json:"LBREG_NATS_CA_FILE"`
	NatsCertFile  string `split_words:"true" json:"LBREG_NATS_CERT_FILE"`
	NatsKeyFile   string `split_words:"true" json:"LBREG_NATS_KEY_FILE"`
}

// NatsOptions are the credentials and TLS settings for a client of the given URLs.
func (a Access) NatsOptions(urls string) []nats.Option {
	var options []nats.Option
	user := a.NatsUser
	if user != "" {
		options = append(options, nats.UserInfo(user, a.NatsPassword))
	}
	if first, err := natsURL(strings.Split(urls, ",")[0]); err == nil {
		if _, named := first.User.Password(); named {
			user = first.User.Username()
		}
	}
	if user != "" {
		// With an inbox of its own, a user can be kept from reading the replies to others.
		options = append(options, nats.CustomInboxPrefix(nats.InboxPrefix+Token(user)))
	}
	if a.NatsCredsFile != "" {
		options = append(options, nats.UserCredentials(a.NatsCredsFile))
	}
	if a.NatsCaFile != "" {
		options = append(options, nats.RootCAs(a.NatsCaFile))
	}
	if a.NatsCertFile != "" {
		options = append(options, nats.ClientCert(a.NatsCertFile, a.NatsKeyFile))
	}
	return options
}

// CheckNats returns an error for a setting that cannot work.
func (a Access) CheckNats() error {
	for server := range strings.SplitSeq(a.NatsUrl, ",") {
		if _, err := natsURL(server); err != nil {
			// The parser's own error would show a password.
			return errors.New("LBREG_NATS_URL is not a list of URLs: " +
				"give one such as nats://host:4222, and the password in LBREG_NATS_PASSWORD")
		}
	}
	switch {
	case a.NatsPassword != "" && a.NatsUser == "":
		return errors.New("LBREG_NATS_PASSWORD is set without a user: set LBREG_NATS_USER too")
	case (a.NatsCertFile == "") != (a.NatsKeyFile == ""):
		return errors.New("set both LBREG_NATS_CERT_FILE and LBREG_NATS_KEY_FILE, or neither")
	}
	files := map[string]string{
		"CREDS": a.NatsCredsFile, "CA": a.NatsCaFile, "CERT": a.NatsCertFile, "KEY": a.NatsKeyFile,
	}
	for name, path := range files {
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
