package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// minHistoryBytes is the smallest size that the history shrinks to.
const minHistoryBytes = 1 << 20

// errNoStorage is how JetStream refuses a stream whose MaxBytes exceeds the storage that is left.
var errNoStorage = &jetstream.APIError{ErrorCode: 10047}

// Keeper creates the streams and consumers, and creates them again after a loss. It is for one goroutine.
type Keeper struct {
	bus     *Bus
	storage Storage
	// created has the creation time of each stream and consumer, to notice one that was recreated.
	created    map[string]time.Time
	reconnects uint64
	// applied names what has had its settings applied since the last reconnection.
	applied map[string]bool
	// historyBytes is the size that the history was last given.
	historyBytes int64
}

// NewKeeper returns a keeper that has seen nothing yet.
func (b *Bus) NewKeeper(storage Storage) *Keeper {
	return &Keeper{
		bus: b, storage: storage, historyBytes: storage.MaxBytes,
		created: map[string]time.Time{}, applied: map[string]bool{},
	}
}

// Loss is what may have been lost since the last call.
type Loss struct {
	// Work means that wake-ups, the snapshot or the checkpoint may be missing.
	Work bool
	// History means that the event log has started again.
	History bool
}

// EnsureControl creates the queues, the snapshot's stream and the leases. It reports a loss even if it then fails.
func (k *Keeper) EnsureControl(ctx context.Context) (loss Loss, err error) {
	if loss, err = k.checkConnection(); err != nil {
		return loss, err
	}
	js := k.bus.js
	for _, config := range k.storage.controlStreams() {
		stream, err := ensure(k, config.Name, jetstream.ErrStreamNotFound,
			func() (jetstream.Stream, error) { return js.Stream(ctx, config.Name) },
			func() (jetstream.Stream, error) { return k.applyControl(ctx, config) })
		if err != nil {
			return loss, err
		}
		loss.Work = k.recreated(config.Name, stream.CachedInfo().Created) || loss.Work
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
		loss.Work = k.recreated(queue.Consumer(), consumer.CachedInfo().Created) || loss.Work
	}
	_, err = ensure(k, LeaseBucket, jetstream.ErrBucketNotFound,
		func() (jetstream.KeyValue, error) { return js.KeyValue(ctx, LeaseBucket) },
		func() (jetstream.KeyValue, error) { return k.applyLeases(ctx) })
	return loss, err
}

func (k *Keeper) applyLeases(ctx context.Context) (leases jetstream.KeyValue, err error) {
	config := jetstream.KeyValueConfig{Bucket: LeaseBucket, TTL: leaseTTL, Replicas: k.storage.Replicas}
	storage := jetstream.MemoryStorage
	if old, err := k.bus.js.Stream(ctx, "KV_"+LeaseBucket); err == nil {
		storage = old.CachedInfo().Config.Storage
	}
	err = asAllowed(storage, leaseBytes, func(storage jetstream.StorageType, maxBytes int64) error {
		config.Storage, config.MaxBytes = storage, maxBytes
		leases, err = k.bus.js.CreateOrUpdateKeyValue(ctx, config)
		return err
	})
	return leases, err
}

// applyControl replaces a stream that has the other kind of storage, which an update cannot change.
// The bridge fills it again.
func (k *Keeper) applyControl(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	js := k.bus.js
	if old, err := js.Stream(ctx, config.Name); err == nil && old.CachedInfo().Config.Storage != config.Storage {
		// NATS does not answer a request that it denies.
		deleting, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if err := js.DeleteStream(deleting, config.Name); err != nil {
			k.bus.log.WarnContext(ctx, "cannot change a stream's storage: let the bridge's NATS user delete the stream",
				"stream", config.Name, "wanted", config.Storage.String(), "error", err)
			config.Storage = old.CachedInfo().Config.Storage
		}
	}
	return k.applyStream(ctx, config, controlBytes)
}

// applyStream gives a stream with no MaxBytes the size, if NATS requires one.
func (k *Keeper) applyStream(
	ctx context.Context, config jetstream.StreamConfig, size int64,
) (stream jetstream.Stream, err error) {
	err = asAllowed(config.Storage, size, func(storage jetstream.StorageType, maxBytes int64) error {
		config.Storage, config.MaxBytes = storage, cmp.Or(config.MaxBytes, maxBytes)
		stream, err = k.bus.js.CreateOrUpdateStream(ctx, config)
		return err
	})
	return stream, err
}

// EnsureHistory creates the streams on disk, as large as there is room for, and trims them.
// It reports a loss even if it then fails.
func (k *Keeper) EnsureHistory(ctx context.Context) (loss Loss, err error) {
	if loss, err = k.checkConnection(); err != nil {
		return loss, err
	}
	size := k.storage.MaxBytes
	if k.storage.Room != nil {
		room, err := k.storage.Room()
		if err != nil {
			return loss, err
		}
		size = min(size, room)
	}
	if k.applied[EventStream] {
		size = min(size, k.historyBytes)
	}
	streams, err := k.ensureHistoryOf(ctx, size, &loss)
	// A NATS server does not say how much storage it has left.
	for errors.Is(err, errNoStorage) && size/2 >= minHistoryBytes {
		size /= 2
		clear(k.applied)
		streams, err = k.ensureHistoryOf(ctx, size, &loss)
	}
	if err != nil {
		return loss, err
	}
	if size != k.historyBytes && size < k.storage.MaxBytes {
		k.bus.log.WarnContext(ctx, "the history is limited to fit the free space: enlarge the volume to keep more",
			"limitMiB", size>>20, "LBREG_HISTORY_MAX_MIB", k.storage.MaxBytes>>20)
	}
	k.historyBytes = size
	if err := k.trimInputs(ctx, streams[EventStream], streams[InputStream]); err != nil {
		k.bus.log.WarnContext(ctx, "cannot trim the history", "error", err)
	}
	return loss, nil
}

func (k *Keeper) ensureHistoryOf(ctx context.Context, size int64, loss *Loss) (map[string]jetstream.Stream, error) {
	js, streams := k.bus.js, map[string]jetstream.Stream{}
	for _, config := range k.storage.historyStreams(size) {
		stream, err := ensure(k, config.Name, jetstream.ErrStreamNotFound,
			func() (jetstream.Stream, error) { return js.Stream(ctx, config.Name) },
			func() (jetstream.Stream, error) { return k.applyStream(ctx, config, min(size/4, controlBytes)) })
		if err != nil {
			return nil, err
		}
		streams[config.Name] = stream
		if k.recreated(config.Name, stream.CachedInfo().Created) {
			loss.Work, loss.History = true, loss.History || config.Name == EventStream
		}
	}
	return streams, nil
}

// checkConnection reports a loss after a reconnection, because the server may have restarted.
func (k *Keeper) checkConnection() (loss Loss, err error) {
	if !k.bus.conn.IsConnected() {
		return loss, errors.New("not connected to NATS")
	}
	if reconnects := k.bus.conn.Stats().Reconnects; reconnects != k.reconnects {
		k.reconnects, loss.Work = reconnects, true
		clear(k.applied)
	}
	return loss, nil
}

// ensure applies the settings once for each connection, and after a loss. Otherwise it only looks.
func ensure[T any](k *Keeper, name string, missing error, look, apply func() (T, error)) (found T, err error) {
	if k.applied[name] {
		found, err = look()
	}
	if errors.Is(err, missing) {
		k.created[name] = time.Time{} // so that it counts as recreated, however new it was
		k.applied[name] = false
	}
	if !k.applied[name] {
		found, err = apply()
		k.applied[name] = err == nil
	}
	if err != nil {
		return found, fmt.Errorf("set up %s in JetStream: %w", name, err)
	}
	return found, nil
}

func (k *Keeper) recreated(name string, created time.Time) bool {
	before, seen := k.created[name]
	k.created[name] = created
	return seen && !sameCreation(created, before, k.storage.Replicas)
}

// sameCreation allows for replicas, which record slightly different times for one creation.
func sameCreation(a, b time.Time, replicas int) bool {
	return a.Equal(b) || replicas > 1 && a.Sub(b).Abs() < 100*time.Millisecond
}
