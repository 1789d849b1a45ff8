package bus

import (
	"fmt"
	"strings"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// The streams, and the bucket of leases.
const (
	EventStream = "LBREG_EVENTS"
	InputStream = "LBREG_INPUTS"
	WorkStream  = "LBREG_WORK"
	StateStream = "LBREG_STATE"
	DeadStream  = "LBREG_DEAD"
	LeaseBucket = "LBREG_LEASES"

	CheckpointStream = "LBREG_CHECKPOINT"
)

const (
	eventPrefix = "lbreg.events."
	inputPrefix = "lbreg.inputs."
	workPrefix  = "lbreg.work."
	statePrefix = "lbreg.state."
	deadPrefix  = "lbreg.dead."

	checkpointPrefix = "lbreg.checkpoint."
)

// Function names one of the functions.
type Function string

// The functions.
const (
	NodeEvents Function = "nodeevents"
	Reconcile  Function = "reconcile"
	Status     Function = "status"
)

// Functions lists them all.
var Functions = []Function{NodeEvents, Reconcile, Status}

// Lane keeps routine work from delaying what is urgent. Each has its own consumer and workers.
type Lane string

// The lanes.
const (
	Urgent Lane = "urgent"
	Bulk   Lane = "bulk"
)

// Queue is one function's lane.
type Queue struct {
	Function Function
	Lane     Lane
}

// Queues lists them all.
func Queues() []Queue {
	var queues []Queue
	for _, function := range Functions {
		queues = append(queues, Queue{function, Urgent}, Queue{function, Bulk})
	}
	return queues
}

// Consumer is the name of the queue's durable consumer.
func (q Queue) Consumer() string { return string(q.Function) + "-" + string(q.Lane) }

func (q Queue) prefix() string { return workPrefix + string(q.Function) + "." + string(q.Lane) + "." }

// Subject is where a wake-up goes. It replaces any other of its type and subject.
func (q Queue) Subject(wake event.Event) string {
	return q.prefix() + strings.TrimPrefix(wake.Type(), "dev.lbreg.wake.") + "." + Token(wake.Subject())
}

// logSubject is, for example, lbreg.events.node.added.worker-1.
func logSubject(e event.Event) string {
	return eventPrefix + strings.TrimPrefix(e.Type(), "dev.lbreg.") + "." + Token(e.Subject())
}

// Token turns any text into one token of a subject, or a key. Different texts give different tokens.
func Token(text string) string {
	if text == "" {
		return "="
	}
	var token strings.Builder
	for _, c := range []byte(text) {
		switch {
		case c == '.':
			token.WriteByte('_')
		case c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z':
			token.WriteByte(c)
		default:
			fmt.Fprintf(&token, "=%02X", c)
		}
	}
	// NATS disconnects a client whose subject exceeds max_control_line, which is 4 KiB by default.
	const maxToken = 1024
	if token.Len() > maxToken {
		return token.String()[:maxToken] + "==" + snapshot.Hash([]byte(text))
	}
	return token.String()
}
