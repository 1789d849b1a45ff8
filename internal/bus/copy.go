package bus

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
)

const (
	// lateSubject has the copies that arrived after newer events. A reader puts them in their place.
	lateSubject = eventPrefix + "late"
	// missingSubject has a gap for events that aged out of the other log before they were copied.
	missingSubject = eventPrefix + "missing"
	// loggedHeader marks a copy. It is when the original was stored.
	loggedHeader = "Lbreg-Logged"
)

// copyBatch is how many messages of the other log are compared with this one at a time.
const copyBatch = 256

// digest identifies a message by its data. Sequences cannot, because a power cut makes NATS use the last ones again.
type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:])
}

// Copier adds to one history whatever only another has. Two replicas that copy from each other
// end with the same history, whichever of them led when. It is for one goroutine.
//
// It stores nothing about its progress. After an error, or a restart of either server, use a new one.
type Copier struct {
	from, to *Bus
	maxAge   time.Duration
	// referenced returns the other parts of an input, given the one that names it.
	referenced func(part []byte) ([]string, error)

	theirs, ours *cursor
	// held has the sequence of each message of our log, and newest is the latest time at which one was logged.
	held   map[digest]uint64
	newest time.Time

	letters    letterCopier
	checkpoint checkpointCopier
}

// NewCopier returns a copier to b. The reader's permissions are enough for from.
func (b *Bus) NewCopier(from *Bus, maxAge time.Duration, referenced func(part []byte) ([]string, error)) *Copier {
	c := &Copier{
		from: from, to: b, maxAge: maxAge, referenced: referenced, held: map[digest]uint64{},
		theirs: &cursor{bus: from, stream: EventStream}, ours: &cursor{bus: b, stream: EventStream},
		letters: letterCopier{from: from, to: b}, checkpoint: newCheckpointCopier(from, b),
	}
	c.ours.visit = c.note
	return c
}

// Copy brings over the events with their inputs, and the dead letters.
func (c *Copier) Copy(ctx context.Context) error {
	var batch []Stored
	c.theirs.visit = func(stored Stored) (err error) {
		if batch = append(batch, stored); len(batch) >= copyBatch && stored.Missing == "" {
			batch, err = nil, c.copyEvents(ctx, batch)
		}
		return err
	}
	if err := c.theirs.run(ctx); err != nil {
		return err
	}
	if err := c.copyEvents(ctx, batch); err != nil {
		return err
	}
	return c.letters.copy(ctx)
}

// note records a message of our log.
func (c *Copier) note(stored Stored) error {
	if stored.Missing != "" {
		return nil
	}
	c.held[digestOf(stored.Data)] = stored.Sequence
	if stored.Time.After(c.newest) {
		c.newest = stored.Time
	}
	return nil
}

func (c *Copier) copyEvents(ctx context.Context, batch []Stored) error {
	for len(batch) > 0 {
		// Ours is read second, because the batch may hold copies of our latest events.
		created := c.ours.created
		if err := c.ours.run(ctx); err != nil {
			return err
		}
		if !created.IsZero() && !created.Equal(c.ours.created) {
			return errors.New("this replica's log was lost and has begun again")
		}
		if err := c.appendMissing(ctx, batch); !isWrongLastSequence(err) {
			return err
		}
	}
	return nil
}

// appendMissing fails with a wrong last sequence if our log has grown since it was read.
func (c *Copier) appendMissing(ctx context.Context, batch []Stored) error {
	state := c.ours.state
	if uint64(len(c.held)) > 2*state.Msgs {
		maps.DeleteFunc(c.held, func(_ digest, sequence uint64) bool { return sequence < state.FirstSeq })
	}
	last := state.LastSeq
	for i, stored := range batch {
		_, held := c.held[digestOf(stored.Data)]
		// The other log's gap is ours only if ours ends before it.
		covered := stored.subject == missingSubject && !stored.Time.After(c.newest)
		if held || covered || stored.Missing != "" || c.hasAgedOut(stored) {
			continue
		}
		late := stored.Time.Before(c.newest)
		if err := c.copyInput(ctx, stored.Data); err != nil {
			return err
		}
		copies := []Stored{stored}
		if i > 0 && batch[i-1].Missing != "" && !late {
			copies = []Stored{agedOut(stored.Time), stored}
		}
		for _, stored := range copies {
			var err error
			if last, err = c.append(ctx, stored, late, last); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasAgedOut keeps what has left our log from being copied back. An event that is newer than all of ours never has.
func (c *Copier) hasAgedOut(stored Stored) bool {
	state := c.ours.state
	trimmed := state.FirstSeq > 1 && stored.Time.Before(state.FirstTime) && stored.Time.Before(c.newest)
	return trimmed || c.maxAge > 0 && time.Since(stored.Time) > c.maxAge
}

func agedOut(before time.Time) Stored {
	gap := event.Gap{Reason: "earlier events aged out of the other replica's log before they were copied"}
	data, _ := event.New(event.NewID(), "bus", event.LogGap, "log", before, gap).MarshalJSON() // it is a valid event
	return Stored{Time: before, Data: data, subject: missingSubject}
}

// append stores a copy after the given sequence, and returns its own.
func (c *Copier) append(ctx context.Context, stored Stored, late bool, after uint64) (uint64, error) {
	msg := copyOf(stored)
	// A late copy can go anywhere, so a leader that logs all the time does not hold it up.
	var options []jetstream.PublishOpt
	if late {
		msg.Subject = lateSubject
	} else {
		options = append(options, jetstream.WithExpectLastSequence(after))
	}
	ack, err := c.to.js.PublishMsg(ctx, msg, options...)
	if err != nil {
		return 0, fmt.Errorf("store a copy in %s: %w", EventStream, err)
	}
	stored.Sequence = ack.Sequence
	// Counting, and not taking the acknowledgement's sequence, makes the next copy fail if another writer came between.
	return after + 1, c.note(stored)
}

func copyOf(stored Stored) *nats.Msg {
	return &nats.Msg{Subject: stored.subject, Data: stored.Data, Header: nats.Header{
		"Content-Type": {contentType}, loggedHeader: {stored.Time.UTC().Format(time.RFC3339Nano)},
	}}
}

// copyInput stores a decision's input as its writer did, so that it is trimmed with the copy of the decision.
// An input that the other replica lacks, or that is damaged, is left out. A replay reports it.
func (c *Copier) copyInput(ctx context.Context, logged []byte) error {
	writer, hash := inputOf(logged)
	if hash == "" {
		return nil
	}
	root, err := c.from.InputPart(ctx, hash)
	if err == nil {
		hashes, _ := c.referenced(root)
		var parts []Part
		for _, hash := range append(hashes, hash) {
			parts = append(parts, Part{Hash: hash, Encode: func() ([]byte, error) { return c.partData(ctx, hash) }})
		}
		err = c.to.storeInput(ctx, "copy/"+writer, parts)
	}
	if errors.Is(err, ErrNoPart) {
		return nil
	}
	return err
}

// inputOf returns an empty hash unless the event is a decision with an input.
func inputOf(logged []byte) (writer, hash string) {
	e, err := Decode(logged)
	if err != nil || e.Type() != event.WriteDecided {
		return "", ""
	}
	decision, _ := event.DataOf[event.Decision](e)
	return decision.Registrar + "/" + decision.Balancer, decision.Input
}

func (c *Copier) partData(ctx context.Context, hash string) ([]byte, error) {
	part, err := c.from.InputPart(ctx, hash)
	var stored struct {
		Data json.RawMessage `json:"data"`
	}
	if err == nil && json.Unmarshal(part, &stored) != nil {
		err = ErrNoPart
	}
	return stored.Data, err
}
