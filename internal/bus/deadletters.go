package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
)

// Parked is the type of a dead letter. Its data is a [DeadLetter].
const Parked = "dev.lbreg.deadletter.parked"

// DeadLetter is a message that a function can never handle.
type DeadLetter struct {
	Function string `json:"function"`
	// Subject is the NATS subject that it came on.
	Subject string `json:"subject"`
	Error   string `json:"error"`
	// Message is its bytes, which need not be an event at all.
	Message []byte `json:"message"`
	// Truncated means that Message is only the start.
	Truncated bool `json:"truncated,omitempty"`
}

// Letter is a dead letter that is parked.
type Letter struct {
	// Number is its sequence in the stream.
	Number uint64    `json:"number"`
	Parked time.Time `json:"parked"`
	DeadLetter
}

// DeadLetters returns them all, oldest first.
func (b *Bus) DeadLetters(ctx context.Context) ([]Letter, error) {
	all, err := b.storedLetters(ctx)
	letters := []Letter{}
	for _, stored := range all {
		letter := Letter{Number: stored.Sequence, Parked: stored.Time}
		e, err := Decode(stored.Data)
		if err == nil {
			letter.DeadLetter, err = event.DataOf[DeadLetter](e)
		}
		if err != nil {
			letter.DeadLetter = DeadLetter{Error: "lbreg did not park this: " + err.Error(), Message: stored.Data}
		}
		letters = append(letters, letter)
	}
	return letters, err
}

// ErrPluginLetter means that a letter has no queue to go back to.
var ErrPluginLetter = errors.New("a plugin's event cannot be redriven, since plugins read the log and have no queue")

// Redrive puts a letter back in its queue, and then deletes it.
func (b *Bus) Redrive(ctx context.Context, letter Letter) error {
	if strings.HasPrefix(letter.Function, string(PluginFunction(""))) {
		return ErrPluginLetter
	}
	if letter.Truncated {
		return errors.New("only its start was kept")
	}
	// Whoever can park a letter must not get to publish anywhere with the operator's rights.
	if !slices.ContainsFunc(Queues(), func(q Queue) bool { return strings.HasPrefix(letter.Subject, q.prefix()) }) {
		return fmt.Errorf("%q is not the subject of a queue", letter.Subject)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// It must not replace a wake-up that is waiting, which may be valid.
	msg := &nats.Msg{Subject: letter.Subject, Data: letter.Message, Header: nats.Header{"Content-Type": {contentType}}}
	_, err := b.js.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(0))
	if isWrongLastSequence(err) {
		return errors.New("a newer wake-up for the same place is waiting: try again once it is handled")
	}
	if err != nil {
		return fmt.Errorf("publish it (a read-only user may not): %w", err)
	}
	dead, err := b.js.Stream(ctx, DeadStream)
	if err == nil {
		err = dead.DeleteMsg(ctx, letter.Number)
	}
	if err != nil {
		return fmt.Errorf("it is queued, but still listed: %w", err)
	}
	return nil
}

func (b *Bus) storedLetters(ctx context.Context) (letters []Stored, err error) {
	err = (&cursor{bus: b, stream: DeadStream, visit: func(stored Stored) error {
		if stored.Missing == "" { // else it was redriven
			letters = append(letters, stored)
		}
		return nil
	}}).run(ctx)
	return letters, err
}
