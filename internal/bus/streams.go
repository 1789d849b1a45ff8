package bus

import (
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
