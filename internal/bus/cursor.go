package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// cursor is a reader's place in a stream. Each run goes on from the last.
type cursor struct {
	bus    *Bus
	stream string
	// only, if set, is the one subject to read.
	only   string
	since  time.Time
	follow bool
	visit  func(Stored) error

	created time.Time
	// state is from the start of the last read. A reader that does not follow stops at its last message.
	state jetstream.StreamState
	// next is 0 until the first message.
	next uint64
}

// interruptedError is a failure of NATS, after which a reader that follows tries again.
type interruptedError struct{ error }

func (c *cursor) run(ctx context.Context) error {
	for {
		err := c.read(ctx)
		interrupted, ok := errors.AsType[interruptedError](err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !ok:
			return err
		case errors.Is(interrupted.error, jetstream.ErrStreamNotFound) && c.created.IsZero():
			return fmt.Errorf("this NATS has no stream %s: lbreg has not run against it, or uses another account",
				c.stream)
		case errors.Is(interrupted.error, nats.ErrNoResponders) && c.bus.relayed && c.created.IsZero():
			return fmt.Errorf("the NATS user %s reads through a bridge, and none is running: use operator", ReaderUser)
		case !c.follow || c.created.IsZero():
			return fmt.Errorf("read %s: %w", c.stream, interrupted.error)
		}
		select {
		case <-ctx.Done():
		case <-time.After(idleCheck / 4):
		}
	}
}

func (c *cursor) read(ctx context.Context) error {
	stream, err := c.bus.js.Stream(ctx, c.stream)
	if err != nil {
		return interruptedError{err}
	}
	info := stream.CachedInfo()
	if c.only != "" {
		if info, err = stream.Info(ctx, jetstream.WithSubjectFilter(c.only)); err != nil {
			return interruptedError{err}
		}
		if info.State.Subjects[c.only] == 0 {
			return nil
		}
	} else if err := c.begin(info); err != nil {
		return err
	}
	c.state = info.State
	if !c.follow && (c.state.Msgs == 0 || c.state.LastTime.Before(c.since) || c.next > c.state.LastSeq) {
		return nil
	}
	config := jetstream.OrderedConsumerConfig{
		NamePrefix: readerConsumer + rand.Text(), MaxResetAttempts: 1, InactiveThreshold: time.Minute,
	}
	if c.only != "" {
		config.FilterSubjects = []string{c.only}
	}
	if c.next > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, c.next
	} else if !c.since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &c.since
	}
	consumer, err := stream.OrderedConsumer(ctx, config)
	if err != nil {
		return interruptedError{err}
	}
	defer c.release(consumer.CachedInfo().Name)
	if !c.follow && consumer.CachedInfo().NumPending == 0 {
		return nil
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(4 << 20))
	if err != nil {
		return interruptedError{err}
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	timeout := readTimeout
	if c.follow {
		timeout = idleCheck
	}
	for done := false; !done; {
		msg, err := messages.Next(jetstream.NextMaxWait(timeout))
		if errors.Is(err, nats.ErrTimeout) && c.follow {
			// A wiped stream looks like an idle one.
			if info, err = stream.Info(ctx); err == nil && !c.recreated(info) {
				continue
			}
		}
		if msg == nil {
			return interruptedError{err}
		}
		if done, err = c.deliver(msg); err != nil {
			return err
		}
	}
	return nil
}

// release deletes the consumer without waiting. If that fails, it expires.
func (c *cursor) release(consumer string) {
	api := jetstream.DefaultAPIPrefix
	if c.bus.relayed {
		api = relayPrefix
	}
	_ = c.bus.conn.PublishRequest(api+"CONSUMER.DELETE."+c.stream+"."+consumer, c.bus.conn.NewInbox(), nil)
}

func (c *cursor) recreated(info *jetstream.StreamInfo) bool {
	return !c.created.IsZero() && !sameCreation(info.Created, c.created, info.Config.Replicas)
}

// begin reports what is missing ahead of the first message.
func (c *cursor) begin(info *jetstream.StreamInfo) error {
	state, first, recreated := info.State, c.created.IsZero(), c.recreated(info)
	c.created = info.Created
	if state.Msgs == 0 {
		state.FirstTime = time.Now()
	}
	switch {
	case recreated:
		c.next = 1
		return c.visit(Stored{Time: info.Created, Missing: "the log was lost and has begun again"})
	case !first || state.FirstTime.Before(c.since):
		return nil
	case state.FirstSeq > 1:
		c.next = state.FirstSeq
		missing := fmt.Sprintf("the log starts here: %d earlier events have aged out", state.FirstSeq-1)
		return c.visit(Stored{Time: state.FirstTime, Missing: missing})
	}
	c.next = 1
	return nil
}

func (c *cursor) deliver(msg jetstream.Msg) (done bool, err error) {
	metadata, err := msg.Metadata()
	if err != nil {
		return false, err
	}
	sequence := metadata.Sequence.Stream
	if c.only == "" && c.next > 0 && sequence > c.next {
		missing := fmt.Sprintf("NATS no longer has messages %d to %d of the log", c.next, sequence-1)
		if err := c.visit(Stored{Time: metadata.Timestamp, Missing: missing}); err != nil {
			return false, err
		}
	}
	c.next = sequence + 1
	done = !c.follow && (sequence >= c.state.LastSeq || metadata.NumPending == 0)
	stored := Stored{Sequence: sequence, Time: metadata.Timestamp, Data: msg.Data(), subject: msg.Subject()}
	if logged, err := time.Parse(time.RFC3339Nano, msg.Headers().Get(loggedHeader)); err == nil {
		stored.Time = logged
	}
	return done, c.visit(stored)
}
