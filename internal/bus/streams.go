package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Storage is how the streams are kept.
type Storage struct {
	Replicas int
	// MaxAge and MaxBytes bound the history: the event log and the inputs of its decisions.
	MaxAge   time.Duration
	MaxBytes int64
}

func (s Storage) streams() []jetstream.StreamConfig {
	streams := []jetstream.StreamConfig{{
		Name: EventStream, Description: "What changed in the cluster, and what lbreg did about it",
		Subjects: []string{eventPrefix + ">"}, MaxAge: s.MaxAge, MaxBytes: s.MaxBytes / 4,
	}, {
		// The keeper trims it. Its own limit is only a backstop. A part never
		// changes, so any replica may answer, and direct reads spare the base64.
		Name: InputStream, Description: "What the decisions in the log were made from",
		Subjects: []string{inputPrefix + ">"}, MaxMsgsPerSubject: 1, MaxBytes: s.MaxBytes / 4 * 3, AllowDirect: true,
	}, {
		// One message a subject is what coalesces wake-ups.
		Name: WorkStream, Description: "Wake-ups that a function has yet to finish with",
		Subjects: []string{workPrefix + ">"}, Retention: jetstream.WorkQueuePolicy, MaxMsgsPerSubject: 1,
	}, {
		// A few versions, so that a reader can finish while the next is written.
		// Direct reads are off: any replica would answer, however far behind.
		Name: StateStream, Description: "The snapshot of the cluster",
		Subjects: []string{statePrefix + ">"}, MaxMsgsPerSubject: 4,
	}, {
		Name: DeadStream, Description: "Messages that a function can never handle",
		Subjects: []string{deadPrefix + ">"}, MaxMsgs: 10_000, MaxBytes: 32 << 20,
	}}
	for i := range streams {
		streams[i].Replicas = s.Replicas
	}
	return streams
}

// consumer sets no BackOff, which would distort our own delays, and no limit
// on deliveries or pending messages, since a wait counts toward both.
func (q Queue) consumer() jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable: q.Consumer(), FilterSubject: q.prefix() + ">",
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxDeliver: -1, MaxAckPending: -1,
	}
}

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
	k.created[LeaseBucket] = time.Time{}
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
	if !seen || errors.Is(err, missing) {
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
	// Replicas stamp one creation a little differently.
	return seen && created.Sub(before).Abs() > 100*time.Millisecond
}
