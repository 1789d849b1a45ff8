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

// Weigh keeps the weight of a node whose label gives none, because an error would block every other node too.
func (byLabel) Weigh(_ context.Context, call plugin.Call, backend hook.Backend) (int, error) {
	var c config
	if err := call.UnmarshalConfig(&c); err != nil {
		return 0, err
	}
	if c.Label == "" {
		return 0, errors.New("set config.label to the key of a label, and list that in nodeLabels")
	}
	return c.weigh(backend), nil
}

// weigh stays in the range that lbreg accepts, since it treats any other weight as an error.
func (c config) weigh(backend hook.Backend) int {
	value := backend.Labels[c.Label]
	weight := backend.Weight
	if listed, ok := c.Weights[value]; ok {
		weight = listed
	} else if number, err := strconv.Atoi(value); err == nil && c.Weights == nil {
		weight = number
	}
	return min(max(weight, 1), 100)
}
