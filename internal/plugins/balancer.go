package plugins

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/provider"
)

// A read, the hooks, a write and its read-back fit in one call of reconcile.
const (
	readTimeout  = 4 * time.Second
	writeTimeout = 6 * time.Second
)

// Balancer returns the one that a plugin provides. It makes no call.
func (c Client) Balancer(spec v1alpha1.Plugin) provider.Balancer {
	return balancer{c.peer(string(spec.Name), spec.Config, wire.Subject{Balancer: spec.Balancer})}
}

type balancer struct{ peer }

func (b balancer) Read(ctx context.Context, sets []string) (provider.State, error) {
	answer, err := call[wire.State](ctx, b.peer, wire.Read, readTimeout, append([]string{}, sets...))
	if err != nil {
		return provider.State{}, err
	}
	if err := checkState(answer, sets); err != nil {
		return provider.State{}, b.invalidAnswer(err)
	}
	return b.state(answer), nil
}

// Write reads a finished write back. One that is reported as done and has no
// effect would otherwise be sent again at once, for ever, with nothing in the status.
func (b balancer) Write(ctx context.Context, w provider.Write) (provider.Receipt, error) {
	receipt, err := call[provider.Receipt](ctx, b.peer, wire.Write, writeTimeout, w)
	if err != nil {
		return provider.Receipt{}, err
	}
	if !isLabel(receipt.WorkID) || !isLabel(receipt.RequestID) {
		return provider.Receipt{}, b.invalidAnswer(errors.New("an id in its receipt is too long, or not plain text"))
	}
	if receipt.WorkID != "" {
		return receipt, nil
	}
	state, err := b.Read(ctx, []string{w.Set})
	if err != nil {
		return receipt, b.failure("took the write, which could not be read back: %v", err)
	}
	if len(state.Sets) == 0 || !shows(state.Sets[0], w) {
		return receipt, b.failure("reported the write as done, but a read does not show it")
	}
	return receipt, nil
}

func shows(set provider.Set, w provider.Write) bool {
	named, present := map[string]provider.Backend{}, map[netip.AddrPort]bool{}
	for _, b := range set.Backends {
		named[b.Name], present[netip.AddrPortFrom(b.Address.Unmap(), b.Port)] = b, true
	}
	notAdded := func(b provider.Backend) bool {
		return !present[netip.AddrPortFrom(b.Address, b.Port)] &&
			(b.InstanceID == "" || !present[netip.AddrPortFrom(netip.Addr{}, b.Port)])
	}
	notUpdated := func(b provider.Backend) bool {
		have, found := named[b.Name]
		wrongOffline := b.SetOffline != nil && have.Offline != *b.SetOffline
		// Some balancers have one state for both, so an offline backend may not show its drain flag.
		wrongDrain := have.Drain != b.Drain && !have.Offline
		return found && (have.Weight != b.Weight || wrongDrain || wrongOffline)
	}
	notRemoved := func(b provider.Backend) bool { return named[b.Name].Name != "" }
	return !slices.ContainsFunc(w.Add, notAdded) && !slices.ContainsFunc(w.Update, notUpdated) &&
		!slices.ContainsFunc(w.Remove, notRemoved)
}

func (b balancer) Progress(ctx context.Context, workID string) (provider.Progress, error) {
	progress, err := call[provider.Progress](ctx, b.peer, wire.Progress, readTimeout, workID)
	switch {
	case err != nil:
		return provider.Progress{}, err
	case progress.Took < 0 || progress.Failure != nil && !progress.Done:
		return provider.Progress{},
			b.invalidAnswer(fmt.Errorf("the work %s took a negative time, or has failed without being done", workID))
	case progress.Failure != nil:
		progress.Failure = b.relay(progress.Failure)
	}
	return progress, nil
}
