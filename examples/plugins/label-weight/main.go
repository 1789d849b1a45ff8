// Command label-weight is a Weight hook that weighs each node by one of its labels.
package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/lbreg/lbreg/plugin"
	"github.com/lbreg/lbreg/plugin/hook"
)

func main() {
	plugin.Main("label-weight", func(p *plugin.Plugin) error { return p.Register(byLabel{}) })
}

// config is the hook's entry in a registrar.
type config struct {
	// Label must be among the entry's nodeLabels.
	Label string `json:"label"`
	// Weights has one for each value of the label. Without it, the value is the weight.
	Weights map[string]int `json:"weights"`
}

type byLabel struct{}

// Weigh passes over a node whose label gives no weight: an error would hold up every other node too.
func (byLabel) Weigh(_ context.Context, call plugin.Call, backend hook.Backend) (int, error) {
	var c config
	if err := call.UnmarshalConfig(&c); err != nil {
		return 0, err
	}
	if c.Label == "" {
		return 0, errors.New("set config.label to the key of a label, and list that in nodeLabels")
	}
	value := backend.Labels[c.Label]
	if weight, listed := c.Weights[value]; listed {
		return weight, nil
	}
	if weight, err := strconv.Atoi(value); err == nil && c.Weights == nil {
		return min(max(weight, 1), 100), nil
	}
	return backend.Weight, nil
}
