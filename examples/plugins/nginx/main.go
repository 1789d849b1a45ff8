// Command nginx is a provider for the nginx that it runs beside. Each set is a
// file of server lines, which an upstream block includes.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/lbreg/lbreg/plugin"
	"github.com/lbreg/lbreg/provider"
)

func main() {
	plugin.Main("nginx", func(p *plugin.Plugin) error {
		n := &nginx{Dir: "/etc/nginx/lbreg", Reload: []string{"nginx", "-s", "reload"}, PIDFile: "/run/nginx.pid"}
		if err := p.UnmarshalConfig(n); err != nil {
			return err
		}
		if _, err := os.ReadDir(n.Dir); err != nil {
			return fmt.Errorf("set dir in LBREG_PLUGIN_CONFIG to the folder of the sets' files: %w", err)
		}
		if len(n.Reload) == 0 {
			return errors.New("set reload in LBREG_PLUGIN_CONFIG to a command, such as [nginx, -s, reload]")
		}
		return p.Register(n)
	})
}

// Open takes nothing from the spec: whoever can edit a registrar must not choose files or commands.
func (n *nginx) Open(_ context.Context, call plugin.Call) (provider.Balancer, error) {
	if call.Balancer != "" {
		return nil, failure(provider.Misconfigured, "it has one balancer: remove spec.plugin.balancer")
	}
	return n, call.UnmarshalConfig(&struct{}{})
}
