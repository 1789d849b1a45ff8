package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lbreg/lbreg/internal/bus"
)

const (
	bridgeComponent     = "bridge"
	dispatcherComponent = "dispatcher"
)

// ComponentNames lists what --components can name.
var ComponentNames = []string{
	bridgeComponent, string(bus.NodeEvents), string(bus.Reconcile), string(bus.Status), dispatcherComponent,
}

// Components is what one process runs.
type Components struct {
	bridge bool
	// local functions run in the process, and remote ones are posted to.
	local, remote []bus.Function
}

// Choose reads a list in the grammar of kube-controller-manager's --controllers:
// "*" is all, "name" turns one on, "-name" turns it off, and the first mention wins.
func Choose(list []string, settings Settings) (Components, error) {
	named, err := mentions(list)
	if err != nil {
		return Components{}, err
	}
	on := func(name string) bool {
		enabled, mentioned := named[name]
		return enabled || !mentioned && named["*"]
	}
	c := Components{bridge: on(bridgeComponent)}
	for _, function := range bus.Functions {
		switch name, url := string(function), settings.functionURL(function); {
		case url != "" && named[name]:
			return c, fmt.Errorf("%s is named in --components and has a URL: "+
				"unset %s to run it here, or leave it to the dispatcher", name, urlVariable(function))
		case url != "" && on(dispatcherComponent) && !slices.Contains(list, "-"+name):
			c.remote = append(c.remote, function)
		case url == "" && on(name):
			c.local = append(c.local, function)
		}
	}
	switch {
	case named[dispatcherComponent] && len(c.remote) == 0:
		return c, errors.New("the dispatcher has no function to call: " +
			"set LBREG_NODEEVENTS_URL, LBREG_RECONCILE_URL or LBREG_STATUS_URL")
	case len(c.names()) == 0:
		return c, fmt.Errorf("--components=%q leaves nothing to run: to leave one out, give for example '*,-status'",
			strings.Join(list, ","))
	case !c.bridge && settings.NatsUrl == "":
		return c, errors.New("a process without the bridge must share its NATS server: set LBREG_NATS_URL")
	}
	return c, nil
}

func mentions(list []string) (map[string]bool, error) {
	named := map[string]bool{}
	for _, item := range list {
		name, off := strings.CutPrefix(item, "-")
		if item != "*" && !slices.Contains(ComponentNames, name) {
			return nil, fmt.Errorf("--components has the unknown name %q: give * or some of %s",
				item, strings.Join(ComponentNames, ", "))
		}
		if _, mentioned := named[name]; !mentioned {
			named[name] = !off
		}
	}
	return named, nil
}

func (c Components) names() []string {
	var names []string
	if c.bridge {
		names = append(names, bridgeComponent)
	}
	for _, function := range c.local {
		names = append(names, string(function))
	}
	for _, function := range c.remote {
		names = append(names, dispatcherComponent+":"+string(function))
	}
	return names
}

func (c Components) String() string { return strings.Join(c.names(), ",") }
