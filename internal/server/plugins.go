package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/internal/server/overhttp"
)

// feedPlugins delivers events to the handlers in plugins, by pull or over HTTP.
func (p *process) feedPlugins(term context.Context, b *bus.Bus) (stop func(), err error) {
	term, cancel := context.WithCancel(term)
	stopServing, err := plugins.ServeSubscriptions(term, b)
	if err != nil {
		cancel()
		return nil, err
	}
	var dispatchers sync.WaitGroup
	for _, entry := range p.settings.PluginUrls {
		name, url, _ := strings.Cut(entry, "=")
		post := overhttp.Dispatcher{Function: bus.PluginFunction(name), URL: url, TokenFile: p.settings.PluginTokenFile}
		dispatchers.Go(func() { plugins.Dispatch(term, b, name, url, post) })
	}
	return func() { cancel(); stopServing(); dispatchers.Wait() }, nil
}

func (s Settings) checkPlugins() error {
	for _, entry := range s.PluginUrls {
		if name, url, _ := strings.Cut(entry, "="); wire.CheckName(name) != nil || !isHTTP(url) {
			return errors.New("LBREG_PLUGIN_URLS is not a list of NAME=URL without passwords: " +
				"give one such as webhook=http://webhook.lbreg-system.svc.cluster.local")
		}
	}
	if _, err := os.Stat(s.PluginTokenFile); len(s.PluginUrls) > 0 && err != nil {
		return fmt.Errorf("set LBREG_PLUGIN_TOKEN_FILE to a ServiceAccount token for the audience %s: %w",
			overhttp.PluginAudience, err)
	}
	return nil
}
