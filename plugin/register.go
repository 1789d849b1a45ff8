package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	strictjson "sigs.k8s.io/json"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/plugin/hook"
	"github.com/lbreg/lbreg/provider"
)

// Provider serves registrars that name the plugin in spec.plugin.
type Provider interface {
	// Open returns the balancer that a call is for. It runs for every call, so keep it cheap.
	Open(ctx context.Context, call Call) (provider.Balancer, error)
}

// WeightHook serves hooks of type Weight.
type WeightHook interface {
	// Weigh returns a weight from 1 to 100. lbreg keeps it until the backend or the spec changes.
	Weigh(ctx context.Context, call Call, backend hook.Backend) (int, error)
}

// RemovalHook serves hooks of type Removal.
type RemovalHook interface {
	// AllowRemoval may keep a drained backend in its set, still drained.
	AllowRemoval(ctx context.Context, call Call, removal hook.Removal) (hook.Verdict, error)
}

// WriteHook serves hooks of type Write.
type WriteHook interface {
	// AllowWrite may postpone a write. A write that it allows may still not happen.
	AllowWrite(ctx context.Context, call Call, write hook.Write) (hook.Verdict, error)
}

// Handler gets events from the log, at least once each, across restarts.
type Handler interface {
	event.Handler
	// EventTypes returns the event types that it handles, such as [event.WriteConfirmed].
	EventTypes() []string
}

// Leader is work that runs on one replica at a time.
type Leader interface {
	// Lead must return soon after ctx ends, which it does when the replica stops
	// leading. An error before that ends the plugin.
	Lead(ctx context.Context) error
}

// Call says which registrar or balancer a provider or hook is called for.
type Call struct {
	// Registrar is the name of the LBRegistrar. A provider is not told it.
	Registrar string
	// Balancer is spec.plugin.balancer for a provider, and the balancer's id for a hook.
	Balancer string
	// DryRun tells a hook that no write will follow: spec.dryRun is set, or lbreg plan is asking.
	DryRun bool

	config json.RawMessage
}

// UnmarshalConfig decodes the config beside the plugin's name in the
// registrar's spec, by the rules of [Plugin.UnmarshalConfig].
func (c Call) UnmarshalConfig(into any) error {
	if len(c.config) == 0 {
		return nil
	}
	if err := decodeStrictly(c.config, into); err != nil {
		return &provider.Error{Code: provider.Misconfigured, Message: "correct its config in the spec: " + err.Error()}
	}
	return nil
}

func decodeStrictly(document []byte, into any) error {
	unknown, err := strictjson.UnmarshalStrict(document, into)
	return errors.Join(append(unknown, err)...)
}

// registered holds the values that were passed to Register.
type registered struct {
	provider    Provider
	weightHook  WeightHook
	removalHook RemovalHook
	writeHook   WriteHook
	handler     Handler
	leader      Leader
	offers      []string
}

// Register takes a value for each of [Provider], [WeightHook], [RemovalHook],
// [WriteHook], [Handler] and [Leader] that it implements. A plugin has at most
// one of each. All but Lead and Handle are called concurrently.
func (p *Plugin) Register(value any) error {
	if p.started {
		return errors.New("the plugin has started: call Register before Start")
	}
	a := p.registered
	a.offers = slices.Clone(a.offers)
	err := errors.Join(
		offer(&a, "Provider", &a.provider, value), offer(&a, "Weight", &a.weightHook, value),
		offer(&a, "Removal", &a.removalHook, value), offer(&a, "Write", &a.writeHook, value),
		offer(&a, "Events", &a.handler, value), offer(&a, "Leader", &a.leader, value),
	)
	if handler, ok := value.(Handler); ok {
		err = errors.Join(err, bus.CheckEventTypes(handler.EventTypes()))
	}
	switch {
	case err != nil:
		return fmt.Errorf("register %T: %w", value, err)
	case len(a.offers) == len(p.offers):
		return fmt.Errorf("%T implements none of the interfaces of package plugin: "+
			"check its methods' signatures, and pass a pointer if they take one", value)
	}
	p.registered = a
	return nil
}

func offer[T any](a *registered, name string, slot *T, value any) error {
	implementation, ok := value.(T)
	switch {
	case !ok:
		return nil
	case slices.Contains(a.offers, name):
		return fmt.Errorf("another value already offers %s: combine the two, or make two plugins", name)
	}
	*slot, a.offers = implementation, append(a.offers, name)
	return nil
}
