package plugins

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plugins/wire"
)

// Listed is the replicas of a plugin that said the same of themselves.
type Listed struct {
	wire.Info
	Protocol int `json:"protocol"`
	Replicas int `json:"replicas"`
	// Problem is why lbreg cannot use them.
	Problem string `json:"problem,omitempty"`
}

// List returns the plugins that answer within the given time, by name.
func List(ctx context.Context, b *bus.Bus, patience time.Duration) ([]Listed, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	replies, err := b.RollCall(ctx)
	if err != nil {
		return nil, fmt.Errorf("call the plugins' roll: %w", err)
	}
	replicas := map[string]int{}
	for _, reply := range replies {
		replicas[string(reply)]++
	}
	list := []Listed{}
	for reply, count := range replicas {
		listed := Listed{Replicas: count}
		// Even a reply that cannot be used may tell whose it is.
		lenient := wire.Reply[wire.Info]{Result: &listed.Info}
		_ = json.Unmarshal([]byte(reply), &lenient)
		listed.Protocol = lenient.Protocol
		if _, err := wire.Result[wire.Info]([]byte(reply)); err != nil {
			listed.Problem = sanitize(err.Error())
		}
		list = append(list, listed)
	}
	slices.SortFunc(list, func(a, b Listed) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Protocol, b.Protocol),
			cmp.Compare(a.Version, b.Version))
	})
	return list, nil
}
