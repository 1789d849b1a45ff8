package main

import (
	"testing"

	"github.com/lbreg/lbreg/plugin/hook"
)

func TestEveryWeightIsInRange(t *testing.T) {
	listed := map[string]int{"none": 0, "some": 4, "huge": 500}
	for _, c := range []struct {
		weights map[string]int
		value   string
		want    int
	}{
		{nil, "0", 1}, {nil, "4", 4}, {nil, "500", 100}, {nil, "huge", 7},
		{listed, "none", 1}, {listed, "some", 4}, {listed, "huge", 100}, {listed, "4", 7},
	} {
		backend := hook.Backend{Labels: map[string]string{"size": c.value}, Weight: 7}
		if got := (config{Label: "size", Weights: c.weights}).weigh(backend); got != c.want {
			t.Errorf("%q with the weights %v: got %d, want %d", c.value, c.weights, got, c.want)
		}
	}
}
