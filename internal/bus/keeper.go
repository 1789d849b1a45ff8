package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Keeper creates the streams and consumers, and creates them again after a loss.
type Keeper struct {
	bus     *Bus
	storage Storage
	// created has when each stream and consumer was, to notice one that another process has remade.
	created    map[string]time.Time
	reconnects uint64
}

// NewKeeper returns a keeper that has seen nothing yet.
func (b *Bus) NewKeeper(storage Storage) *Keeper {
	return &Keeper{bus: b, storage: storage, created: map[string]time.Time{}}
}

// Loss is what may have gone since the last look.
type Loss struct {
	// Work means that wake-ups or the snapshot may be missing.
	Work bool
	// History means that the event log has begun again.
	History bool
}

// Ensure makes whatever is missing. It reports a loss even if it then fails.
func (k *Keeper) Ensure(ctx context.Context) (loss Loss, err error) {
	js := k.bus.js
	if !k.bus.conn.IsConnected() {
		return loss, errors.New("not connected to NATS")
	}
	if reconnects := k.bus.conn.Stats().Reconnects; reconnects != k.reconnects {
		k.reconnects, loss.Work = reconnects, true
	}
	streams := map[string]jetstream.Stream{}
	for _, config := range k.storage.streams() {
		stream, err := ensure(k, config.Name, jetstream.ErrStreamNotFound,
			func() (jetstream.Stream, error) { return js.Stream(ctx, config.Name) },
			func() (jetstream.Stream, error) { return js.CreateOrUpdateStream(ctx, config) })
		if err != nil {
			return loss, err
		}
		streams[config.Name] = stream
		if k.remade(config.Name, stream.CachedInfo().Created) {
			loss.Work, loss.History = true, loss.History || config.Name == EventStream
		}
	}
	for _, queue := range Queues() {
		consumer, err := ensure(k, queue.Consumer(), jetstream.ErrConsumerNotFound,
			func() (jetstream.Consumer, error) { return js.Consumer(ctx, WorkStream, queue.Consumer()) },
			func() (jetstream.Consumer, error) {
				return js.CreateOrUpdateConsumer(ctx, WorkStream, queue.consumer())
			})
		if err != nil {
			return loss, err
		}
		loss.Work = k.remade(queue.Consumer(), consumer.CachedInfo().Created) || loss.Work
	}
	// Leases live in memory: when an embedded server restarts, their holders are gone too.
	leases := jetstream.KeyValueConfig{Bucket: LeaseBucket, TTL: leaseTTL, Storage: jetstream.MemoryStorage, Replicas: k.storage.Replicas}
	if _, err := ensure(k, LeaseBucket, jetstream.ErrBucketNotFound,
		func() (jetstream.KeyValue, error) { return js.KeyValue(ctx, LeaseBucket) },
		func() (jetstream.KeyValue, error) { return js.CreateOrUpdateKeyValue(ctx, leases) }); err != nil {
		return loss, err
	}
	k.created[LeaseBucket] = time.Time{} // seen; losing it calls for nothing more
	if err := k.trimInputs(ctx, streams[EventStream], streams[InputStream]); err != nil {
		k.bus.log.WarnContext(ctx, "cannot trim the history", "error", err)
	}
	return loss, nil
}

// ensure applies our settings the first time, and afterwards only looks.
func ensure[T any](k *Keeper, name string, missing error, look, apply func() (T, error)) (found T, err error) {
	_, seen := k.created[name]
	if seen {
		found, err = look()
	}
	lost := errors.Is(err, missing)
	if lost {
		k.created[name] = time.Time{} // so that it counts as remade, however young it was
	}
	if !seen || lost {
		found, err = apply()
	}
	if err != nil {
		return found, fmt.Errorf("set up %s in JetStream: %w", name, err)
	}
	return found, nil
}

func (k *Keeper) remade(name string, created time.Time) bool {
	before, seen := k.created[name]
	k.created[name] = created
	return seen && !sameCreation(created, before, k.storage.Replicas)
}

// sameCreation allows for replicas, which stamp one creation a little differently.
func sameCreation(a, b time.Time, replicas int) bool {
	return a.Equal(b) || replicas > 1 && a.Sub(b).Abs() < 100*time.Millisecond
}
