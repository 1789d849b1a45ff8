package bus

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Storage is the settings of the streams.
type Storage struct {
	Replicas int
	// MaxAge and MaxBytes limit the history: the event log and the inputs of its decisions.
	MaxAge   time.Duration
	MaxBytes int64
	// Room, if set, returns how many bytes the history may take on disk, or why it cannot be written.
	Room func() (int64, error)
}

// controlStreams are the streams that a change passes through on its way to a balancer.
func (s Storage) controlStreams() []jetstream.StreamConfig {
	// On one server they are in memory, so that no fault of its disk stops them.
	// A NATS cluster needs its disks for Raft anyway, and survives the loss of one.
	storage := jetstream.MemoryStorage
	if s.Replicas > 1 {
		storage = jetstream.FileStorage
	}
	return []jetstream.StreamConfig{{
		// Keeping one message for each subject coalesces wake-ups.
		Name: WorkStream, Description: "Wake-ups that a function has yet to finish with",
		Subjects: []string{workPrefix + ">"}, Retention: jetstream.WorkQueuePolicy, MaxMsgsPerSubject: 1,
		Storage: storage, Replicas: s.Replicas,
	}, {
		// It keeps a few versions, so that a reader can finish while the next is written.
		// Direct reads are off, because any replica would answer, however far behind it is.
		Name: StateStream, Description: "The snapshot of the cluster",
		Subjects: []string{statePrefix + ">"}, MaxMsgsPerSubject: 4,
		Storage: storage, Replicas: s.Replicas,
	}}
}

// historyStreams are the streams on disk. Balancers follow the cluster without them.
func (s Storage) historyStreams(maxBytes int64) []jetstream.StreamConfig {
	deadBytes := int64(32 << 20)
	if maxBytes > 0 {
		deadBytes = min(deadBytes, max(maxBytes/16, 1<<20))
	}
	return []jetstream.StreamConfig{{
		Name: EventStream, Description: "What changed in the cluster, and what lbreg did about it",
		Subjects: []string{eventPrefix + ">"}, MaxAge: s.MaxAge, MaxBytes: maxBytes / 4, Replicas: s.Replicas,
	}, {
		// The keeper trims it before it reaches its own limit. A part never changes,
		// so any replica may answer, and direct reads avoid base64.
		Name: InputStream, Description: "What the decisions in the log were made from",
		Subjects: []string{inputPrefix + ">"}, MaxMsgsPerSubject: 1, MaxBytes: maxBytes / 4 * 3,
		AllowDirect: true, Replicas: s.Replicas,
	}, {
		Name: DeadStream, Description: "Messages that a function can never handle",
		Subjects: []string{deadPrefix + ">"}, MaxMsgs: 10_000, MaxBytes: deadBytes, Replicas: s.Replicas,
	}, {
		// It keeps two versions, so that the last checkpoint survives a crash during the next.
		Name: CheckpointStream, Description: "The cluster as the log last described it",
		Subjects: []string{checkpointPrefix + ">"}, MaxMsgsPerSubject: 2, Replicas: s.Replicas,
	}}
}

// consumer sets no BackOff, which would distort our own delays. It sets no limit
// on deliveries or pending messages, because a requested wait counts toward both.
func (q Queue) consumer() jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable: q.Consumer(), FilterSubject: q.prefix() + ">",
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxDeliver: -1, MaxAckPending: -1,
	}
}
