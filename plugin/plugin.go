// Package plugin extends lbreg from a program of your own: with a kind of load
// balancer, a hook, an event handler, or work for one replica at a time.
//
// Call [Init], then [Plugin.UnmarshalConfig] and [Plugin.Register], then
// [Plugin.Start]. docs/plugins.md has a whole program.
package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/kelseyhightower/envconfig"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/logging"
	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/internal/text"
)

// Plugin is one replica of a plugin. Set it up from one goroutine.
type Plugin struct {
	// Log writes JSON to stderr, and names the event that a context is about.
	Log *slog.Logger

	name     string
	settings settings
	registered
	started bool
}

// settings come from the environment, each under the prefix LBREG_.
type settings struct {
	bus.Access
	PluginName   string     `split_words:"true"`
	PluginConfig string     `split_words:"true"`
	PluginHTTP   bool       `split_words:"true"`
	LogLevel     slog.Level `split_words:"true" default:"info"`
	Caller       string     `default:"system:serviceaccount:lbreg-system:lbreg-bridge"`
	Namespace    string
}

// Init reads the environment, and connects to nothing yet. Registrars call the
// plugin by name, unless LBREG_PLUGIN_NAME gives another.
func Init(name string) (*Plugin, error) {
	var s settings
	if err := envconfig.Process("lbreg", &s); err != nil {
		return nil, err
	}
	name = cmp.Or(s.PluginName, name)
	if err := errors.Join(wire.CheckName(name), s.CheckNats()); err != nil {
		return nil, err
	}
	handler := slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: s.LogLevel})
	log := slog.New(logging.Handler{Handler: handler})
	return &Plugin{Log: log.With("plugin", name), name: name, settings: s}, nil
}

// Main is a whole main function: it runs [Init], setUp and [Plugin.Start]
// until SIGTERM, and exits with 1 if one of them fails.
func Main(name string, setUp func(*Plugin) error) {
	if err := run(name, setUp); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func run(name string, setUp func(*Plugin) error) error {
	p, err := Init(name)
	if err != nil {
		return err
	}
	if err := setUp(p); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return p.Start(ctx)
}

// UnmarshalConfig decodes the YAML or JSON in LBREG_PLUGIN_CONFIG by the json
// tags of into, whose other fields keep their values. An unknown field is an error.
func (p *Plugin) UnmarshalConfig(into any) error {
	documents, err := text.Documents(strings.NewReader(p.settings.PluginConfig))
	for _, document := range documents {
		err = errors.Join(err, decodeStrictly(document, into))
	}
	if err != nil {
		return fmt.Errorf("correct LBREG_PLUGIN_CONFIG: %w", err)
	}
	return nil
}

// ClusterConfig returns the plugin's own access to the cluster: its kubeconfig,
// or its pod's ServiceAccount. It never gets lbreg's.
func (p *Plugin) ClusterConfig() (*rest.Config, error) {
	config, err := kubeconfig().ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("no cluster access (set KUBECONFIG, or mount a ServiceAccount token): %w", err)
	}
	return config, nil
}

func kubeconfig() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
}

// Start serves until ctx ends, or a [Leader] fails. It survives any outage of NATS.
func (p *Plugin) Start(ctx context.Context) error {
	done, err := p.StartAsync(ctx)
	if err != nil {
		return err
	}
	return <-done
}

// StartAsync is [Plugin.Start] in the background. Done gets what that would return.
func (p *Plugin) StartAsync(ctx context.Context) (done <-chan error, err error) {
	switch {
	case p.started:
		return nil, errors.New("the plugin has been started already")
	case len(p.offers) == 0:
		return nil, errors.New("the plugin has nothing to do: call Register first")
	}
	p.started = true
	lead, err := p.leaderLoop()
	if err != nil {
		return nil, err
	}
	serve := p.serveNATS
	if p.settings.PluginHTTP {
		serve = p.serveHTTP
	}
	stop, err := serve(ctx)
	if err != nil {
		return nil, err
	}
	p.Log.InfoContext(ctx, "started", "offers", slices.Clone(p.offers), "protocol", wire.Protocol)
	result := make(chan error, 1)
	go func() {
		err := lead(ctx)
		stop()
		result <- err
	}()
	return result, nil
}
