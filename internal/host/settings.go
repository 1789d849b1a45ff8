package host

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"

	"github.com/lbreg/lbreg/internal/logging"
)

// Settings come from the environment, each under the prefix LBREG_.
type Settings struct {
	// Names come from split_words and not from envconfig tags, which would
	// also read a bare NAMESPACE or NATS_URL meant for some other program.
	NatsUrl      string        `split_words:"true"` //nolint:revive // the field's spelling gives the variable's
	NatsListen   string        `split_words:"true" default:"127.0.0.1:4222"`
	NatsReplicas int           `split_words:"true" default:"1"`
	DataDir      string        `split_words:"true"`
	Namespace    string        `split_words:"true"`
	Resync       time.Duration `default:"5m"`
	OciEndpoint  string        `split_words:"true"`
	LogLevel     slog.Level    `split_words:"true" default:"info"`
	LogFormat    string        `split_words:"true" default:"json"`
}

// LoadSettings reads and checks the environment.
func LoadSettings() (Settings, error) {
	var s Settings
	if err := envconfig.Process("lbreg", &s); err != nil {
		if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
			return s, fmt.Errorf("%s=%q is not a valid %s: %w", bad.KeyName, bad.Value, bad.TypeName, bad.Err)
		}
		return s, err
	}
	switch {
	case s.Resync < time.Second:
		return s, fmt.Errorf("LBREG_RESYNC=%s is too short: give 1s or more, such as 5m", s.Resync)
	case s.LogFormat != "json" && s.LogFormat != "text":
		return s, fmt.Errorf("LBREG_LOG_FORMAT=%q is unknown: give json or text", s.LogFormat)
	case s.NatsReplicas < 1 || s.NatsReplicas > 5:
		return s, fmt.Errorf("LBREG_NATS_REPLICAS=%d is out of range: give 1, or 3 or 5 for a NATS cluster", s.NatsReplicas)
	}
	if s.Namespace == "" {
		s.Namespace = podNamespace()
	}
	return s, nil
}

func podNamespace() string {
	namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	if err != nil {
		return "lbreg-system"
	}
	return strings.TrimSpace(string(namespace))
}

// dataDir has a folder for each cluster by default, so that changing the
// kubeconfig's context does not mix two histories.
func (s Settings) dataDir(cluster string) (string, error) {
	if s.DataDir != "" {
		return s.DataDir, nil
	}
	state := os.Getenv("XDG_STATE_HOME")
	if state == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no folder for the event log: set LBREG_DATA_DIR: %w", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "lbreg", cluster), nil
}

// Logger returns a logger of the chosen level and format.
func (s Settings) Logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "text" {
		return slog.New(logging.Handler{Handler: slog.NewTextHandler(w, options)})
	}
	return slog.New(logging.Handler{Handler: slog.NewJSONHandler(w, options)})
}
