package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
)

// Logged is the types of event that the log holds.
var Logged = []string{
	event.NodeAdded, event.NodeChanged, event.NodeDeleted, event.NodeCleanChanged, event.EndpointsChanged,
	event.ServiceChanged, event.RegistrarAdded, event.RegistrarChanged, event.RegistrarDeleted,
	event.WriteDecided, event.WriteConfirmed, event.WriteFailed, event.LogGap,
	event.HealthChanged, event.BalancerReloaded, event.HoldChanged, event.BalancerNamed,
	event.PodAdded, event.PodChanged, event.PodDeleted,
}

// CheckEventTypes returns an error unless the types can be subscribed to.
func CheckEventTypes(types []string) error {
	if len(types) == 0 {
		return errors.New("no event type is named: name at least one")
	}
	for _, eventType := range types {
		if !slices.Contains(Logged, eventType) {
			return fmt.Errorf("the log has no events of type %.80q: give some of %s",
				eventType, strings.Join(Logged, ", "))
		}
	}
	return nil
}

// Subscribe gives a plugin a consumer of the log, or changes the types of the
// one that it has. Only lbreg calls it: whoever may create a consumer may also
// have it push to any subject.
func (b *Bus) Subscribe(ctx context.Context, plugin string, types []string, since time.Time) error {
	if err := CheckEventTypes(types); err != nil {
		return err
	}
	config := jetstream.ConsumerConfig{
		Durable:       string(PluginFunction(plugin)),
		DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxDeliver: -1,
		// A handler whose endpoint is down retries this many events, and the rest wait in the log.
		MaxAckPending: 256, InactiveThreshold: 30 * 24 * time.Hour,
	}
	for _, eventType := range slices.Compact(slices.Sorted(slices.Values(types))) {
		subject := eventPrefix + strings.TrimPrefix(eventType, "dev.lbreg.") + ".*"
		config.FilterSubjects = append(config.FilterSubjects, subject)
	}
	existing, err := b.js.Consumer(ctx, EventStream, config.Durable)
	if err == nil {
		config.OptStartTime = existing.CachedInfo().Config.OptStartTime
	}
	if err == nil || errors.Is(err, jetstream.ErrConsumerNotFound) {
		_, err = b.js.CreateOrUpdateConsumer(ctx, EventStream, config)
	}
	if err != nil {
		return fmt.Errorf("set up the consumer %s: %w", config.Durable, err)
	}
	return nil
}

// ConsumeLog hands a plugin's events to the handler, one at a time, until ctx
// ends. Subscribe must create the consumer. It is called first, and after every error.
func (b *Bus) ConsumeLog(
	ctx context.Context, plugin string, handler event.Handler, subscribe func(context.Context) error,
) {
	function, lastError := PluginFunction(plugin), ""
	open := func(ctx context.Context) (consumer jetstream.Consumer, err error) {
		if err = subscribe(ctx); err == nil {
			consumer, err = b.js.Consumer(ctx, EventStream, string(function))
		}
		switch {
		case err == nil:
			lastError = ""
			b.log.InfoContext(ctx, "subscribed to events", "consumer", function)
		case err.Error() != lastError && ctx.Err() == nil:
			lastError = err.Error()
			b.log.WarnContext(ctx, "cannot subscribe to events, and will keep trying",
				"consumer", function, "error", err)
		}
		return consumer, err
	}
	b.newPool(function, 1, handler).run(ctx, time.Second, open)
}
