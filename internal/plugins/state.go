package plugins

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

// maxLabel bounds a name or an id, which may end up in the ledger.
const maxLabel = 255

func isLabel(s string) bool { return len(s) <= maxLabel && text.Clean(s) == s }

// checkState takes all of an answer to a read, or none of it.
func checkState(answer wire.State, asked []string) (provider.State, error) {
	state, accounted := answer.State, slices.Clone(answer.Missing)
	if state.Limit < 0 || state.Total < 0 {
		return state, errors.New("its limit or total is negative")
	}
	for _, set := range answer.Sets {
		if err := checkSet(set); err != nil {
			return state, fmt.Errorf("in set %.130q, %w", set.Name, err)
		}
		set.Set.Backends = set.Backends
		state.Sets, accounted = append(state.Sets, set.Set), append(accounted, set.Name)
	}
	slices.Sort(accounted)
	if !slices.Equal(accounted, slices.Compact(slices.Sorted(slices.Values(asked)))) {
		return state, fmt.Errorf("it was asked for the sets %q, and must list each once, in sets or in missing, but lists %q", asked, accounted)
	}
	return state, nil
}

func checkSet(set wire.Set) error {
	switch {
	case set.Backends == nil:
		return errors.New("there is no list of backends; that of an empty set is []")
	case set.Limit < 0:
		return errors.New("the limit is negative")
	case !isLabel(set.Version):
		return fmt.Errorf("the version is not plain text of up to %d bytes", maxLabel)
	case !slices.Contains([]provider.Family{"", provider.IPv4, provider.IPv6}, set.Family):
		return fmt.Errorf("the family %.20q is neither IPv4 nor IPv6", set.Family)
	}
	names := map[string]bool{}
	for _, backend := range set.Backends {
		if problem := checkBackend(backend, names[backend.Name]); problem != "" {
			return fmt.Errorf("the backend %.60q %s", backend.Name, problem)
		}
		names[backend.Name] = true
	}
	return nil
}

func checkBackend(b provider.Backend, repeated bool) (problem string) {
	switch {
	case b.Name == "" || !isLabel(b.Name) || !isLabel(b.InstanceID):
		return fmt.Sprintf("needs a name, and that and any instance id must be plain text of up to %d bytes", maxLabel)
	case repeated:
		return "is listed twice"
	case b.Address.IsValid() && b.Port == 0:
		return "has an address and no port"
	case b.Address.Zone() != "":
		return "has an address with a zone"
	case b.Weight < 0 || b.Weight > math.MaxUint16:
		return fmt.Sprintf("has the weight %d, which is not from 0 to %d", b.Weight, math.MaxUint16)
	case b.Connections != nil && *b.Connections < 0:
		return "has a negative number of connections"
	case !slices.Contains([]provider.Health{provider.Unchecked, provider.Healthy, provider.Unhealthy, provider.HealthUnknown}, b.Health):
		return fmt.Sprintf("has the health %.20q, which is not Healthy, Unhealthy or Unknown", b.Health)
	}
	return ""
}
