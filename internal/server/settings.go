package server

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/logging"
	"github.com/lbreg/lbreg/internal/text"
)

const prefix = "lbreg"

// Settings come from the environment, each under the prefix LBREG_.
type Settings struct {
	// Names come from split_words and not from envconfig tags, which would
	// also read a bare NAMESPACE or NATS_URL meant for some other program.
	// The JSON tags are for /configz.
	NatsListen    string        `split_words:"true" default:"127.0.0.1:4222" json:"LBREG_NATS_LISTEN"`
	NatsReplicas  int           `split_words:"true" default:"1" json:"LBREG_NATS_REPLICAS,string"`
	DataDir       string        `split_words:"true" json:"LBREG_DATA_DIR"`
	Namespace     string        `split_words:"true" json:"LBREG_NAMESPACE"`
	Resync        time.Duration `default:"5m" json:"LBREG_RESYNC"`
	HistoryMaxAge time.Duration `split_words:"true" default:"168h" json:"LBREG_HISTORY_MAX_AGE"`
	HistoryMaxMib int64         `split_words:"true" default:"512" json:"LBREG_HISTORY_MAX_MIB,string"`
	OciEndpoint   string        `split_words:"true" json:"LBREG_OCI_ENDPOINT"`
	LogLevel      slog.Level    `split_words:"true" default:"info" json:"LBREG_LOG_LEVEL"`
	LogFormat     string        `split_words:"true" default:"json" json:"LBREG_LOG_FORMAT"`

	bus.Access

	// Peers selects the pods of the replicas that copy their history from each other.
	Peers     string `json:"LBREG_PEERS"`
	PeersAddr string `split_words:"true" default:":4223" json:"LBREG_PEERS_ADDR"`

	OpsAddr     string `split_words:"true" default:":8081" json:"LBREG_OPS_ADDR"`
	ProfileAddr string `split_words:"true" json:"LBREG_PROFILE_ADDR"`

	AdmissionURL     string `split_words:"true" json:"LBREG_ADMISSION_URL"`
	AdmissionService string `split_words:"true" json:"LBREG_ADMISSION_SERVICE"`

	NodeeventsURL string `split_words:"true" json:"LBREG_NODEEVENTS_URL"`
	ReconcileURL  string `split_words:"true" json:"LBREG_RECONCILE_URL"`
	StatusURL     string `split_words:"true" json:"LBREG_STATUS_URL"`
	TokenFile     string `split_words:"true" default:"/var/run/secrets/lbreg/token" json:"LBREG_TOKEN_FILE"`
	Caller        string `json:"LBREG_CALLER"`

	// PluginUrls has NAME=URL for each plugin whose events are posted to it.
	PluginUrls []string `split_words:"true" json:"LBREG_PLUGIN_URLS"`

	PluginTokenFile string `split_words:"true" default:"/var/run/secrets/lbreg/plugin-token" json:"LBREG_PLUGIN_TOKEN_FILE"`
}

// LoadSettings reads and checks the environment.
func LoadSettings() (Settings, error) {
	var s Settings
	if err := envconfig.Process(prefix, &s); err != nil {
		if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
			if bad.TypeName == "time.Duration" {
				return s, fmt.Errorf("%s=%q is not a duration: %s", bad.KeyName, bad.Value, text.DurationHint(bad.Value))
			}
			return s, fmt.Errorf("%s=%q is not a valid %s: %w", bad.KeyName, bad.Value, bad.TypeName, bad.Err)
		}
		return s, err
	}
	switch {
	case s.HistoryMaxAge < time.Second:
		return s, fmt.Errorf("LBREG_HISTORY_MAX_AGE=%s is too short: give 1s or more, such as 168h", s.HistoryMaxAge)
	case s.HistoryMaxMib < 16 || s.HistoryMaxMib > 1<<20:
		return s, fmt.Errorf("LBREG_HISTORY_MAX_MIB=%d is out of range: give 16 to 1048576", s.HistoryMaxMib)
	case s.Resync < time.Second:
		return s, fmt.Errorf("LBREG_RESYNC=%s is too short: give 1s or more, such as 5m", s.Resync)
	case s.LogFormat != "json" && s.LogFormat != "text":
		return s, fmt.Errorf("LBREG_LOG_FORMAT=%q is unknown: give json or text", s.LogFormat)
	case s.NatsReplicas < 1 || s.NatsReplicas > 5:
		return s, fmt.Errorf("LBREG_NATS_REPLICAS=%d is out of range: give 1, or 3 or 5 for a NATS cluster",
			s.NatsReplicas)
	}
	if s.Namespace == "" {
		s.Namespace = podNamespace()
	}
	if s.Caller == "" {
		s.Caller = "system:serviceaccount:" + s.Namespace + ":lbreg-bridge"
	}
	_, badAdmission := s.admissionEndpoint()
	return s, errors.Join(s.CheckNats(), s.checkAddresses(), s.checkPlugins(), s.checkPeers(), badAdmission)
}

func (s Settings) checkAddresses() error {
	if problems := validation.IsDNS1123Label(s.Namespace); len(problems) > 0 {
		return fmt.Errorf("LBREG_NAMESPACE=%q cannot be a namespace: give a name such as lbreg-system", s.Namespace)
	}
	if s.ProfileAddr != "" {
		if address, err := netip.ParseAddrPort(s.ProfileAddr); err != nil || !address.Addr().IsLoopback() {
			return fmt.Errorf("LBREG_PROFILE_ADDR=%q is not on loopback, and profiles can hold keys: "+
				"give 127.0.0.1:6060, and use kubectl port-forward", s.ProfileAddr)
		}
	}
	for _, function := range bus.Functions {
		if address := s.functionURL(function); address != "" && !isHTTP(address) {
			return fmt.Errorf("%s is not an HTTP URL without a password: "+
				"give one such as http://lbreg-%s.lbreg-system.svc.cluster.local", urlVariable(function), function)
		}
	}
	return nil
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && u.User == nil && (u.Scheme == "http" || u.Scheme == "https")
}

// functionURL is empty for a function that the dispatcher is not to call.
func (s Settings) functionURL(function bus.Function) string {
	return map[bus.Function]string{
		bus.NodeEvents: s.NodeeventsURL, bus.Reconcile: s.ReconcileURL, bus.Status: s.StatusURL,
	}[function]
}

func urlVariable(function bus.Function) string {
	return strings.ToUpper(prefix + "_" + string(function) + "_url")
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
