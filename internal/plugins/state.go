package plugins

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

// These bound what a plugin can add to the ledger, and how often it can make lbreg read.
const (
	maxLabel        = 255
	maxHealthDetail = 128
	maxWarnings     = 8
	minPollInterval = time.Second
	maxClockSkew    = 30 * time.Second
)

var (
	reasonPattern = regexp.MustCompile(`^[A-Z][a-zA-Z0-9]{0,63}$`)
	healths       = []provider.Health{provider.Unchecked, provider.Healthy, provider.Unhealthy, provider.HealthUnknown}
)

func isLabel(s string) bool { return len(s) <= maxLabel && text.Clean(s) == s }

func isWeight(weight int) bool { return weight >= 0 && weight <= math.MaxUint16 }

// checkState accepts all of the reply to a read, or none of it.
func checkState(reply wire.State, asked []string) error {
	switch {
	case reply.Limit < 0 || reply.Total < 0 || reply.Capabilities.PollInterval < 0:
		return errors.New("its limit, total or poll interval is negative")
	case time.Until(reply.Started) > maxClockSkew:
		return errors.New("its start time is in the future: check the clocks of lbreg and the plugin")
	}
	listed := slices.Clone(reply.Missing)
	for _, set := range reply.Sets {
		if err := checkSet(set); err != nil {
			return fmt.Errorf("in set %.130q, %w", set.Name, err)
		}
		listed = append(listed, set.Name)
	}
	slices.Sort(listed)
	if !slices.Equal(listed, slices.Compact(slices.Sorted(slices.Values(asked)))) {
		return fmt.Errorf("it was asked for the sets %q, and must list each once, in sets or in missing, but lists %q",
			asked, listed)
	}
	return nil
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
	case !slices.Contains([]string{"", "TCP", "UDP"}, set.Protocol):
		return fmt.Errorf("the protocol %.20q is neither TCP nor UDP", set.Protocol)
	case !isWeight(set.DefaultWeight):
		return fmt.Errorf("the default weight %d is not from 0 to %d", set.DefaultWeight, math.MaxUint16)
	case len(set.Warnings) > maxWarnings:
		return fmt.Errorf("there are more than %d warnings", maxWarnings)
	}
	for _, warning := range set.Warnings {
		if !reasonPattern.MatchString(warning.Reason) || warning.Message == "" {
			return fmt.Errorf("the warning %.70q needs a CamelCase reason of up to 64 bytes and a message",
				warning.Reason)
		}
	}
	names := map[string]bool{}
	for _, backend := range slices.Concat(set.Backends, set.Declared) {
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
	case !isWeight(b.Weight):
		return fmt.Sprintf("has the weight %d, which is not from 0 to %d", b.Weight, math.MaxUint16)
	case b.Connections != nil && *b.Connections < 0:
		return "has a negative number of connections"
	case !slices.Contains(healths, b.Health):
		return fmt.Sprintf("has the health %.20q, which is not Healthy, Unhealthy or Unknown", b.Health)
	}
	return ""
}

// state converts a checked reply. Text for people is cleaned and shortened, since it is no reason to fail a read.
func (p peer) state(reply wire.State) provider.State {
	state := reply.State
	state.Existing = slices.DeleteFunc(state.Existing, func(name string) bool { return !isLabel(name) })
	if interval := &state.Capabilities.PollInterval; *interval > 0 {
		*interval = max(*interval, minPollInterval)
	}
	for _, s := range reply.Sets {
		set := s.Set
		set.Backends, set.Declared = sanitizeBackends(s.Backends), sanitizeBackends(s.Declared)
		set.LimitHint, set.CannotWrite, set.CannotAdd = sanitize(s.LimitHint), sanitize(s.CannotWrite),
			sanitize(s.CannotAdd)
		for i, warning := range set.Warnings {
			set.Warnings[i].Message = sanitize(warning.Message)
		}
		if set.HealthError != nil {
			set.HealthError = p.relay(set.HealthError)
		}
		state.Sets = append(state.Sets, set)
	}
	return state
}

func sanitizeBackends(backends []provider.Backend) []provider.Backend {
	for i := range backends {
		b := &backends[i]
		b.HealthDetail = text.Truncate(text.Clean(b.HealthDetail), maxHealthDetail)
		b.SetOffline, b.Node, b.Pod = nil, "", "" // only a write has these
	}
	return backends
}
