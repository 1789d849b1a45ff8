package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
)

// A decision can use a part that was stored long before, so JetStream's limits
// cannot tell when to delete it. Parts are stored in generations instead. The keeper
// starts one by storing a mark. After that, writers store each part that they need
// again. Everything before the mark can then be deleted from both streams together.
const (
	partPrefix  = inputPrefix + "part."
	indexPrefix = inputPrefix + "index."
	markSubject = inputPrefix + "mark"
	// sharedIndexSubject has the index of the last writer that sent more than a few parts.
	sharedIndexSubject = indexPrefix + "shared"
)

// fewParts is more than an ordinary write changes.
const fewParts = 8

// InputStored is the type of the event that holds a [Part]. Its id is the hash
// of its data, which only lbreg replay is meant to read.
const InputStored = "dev.lbreg.input.stored"

// Part is a piece of a decision's input, named by the hash of its JSON.
type Part struct {
	Hash   string
	Encode func() ([]byte, error)
}

// index lists the parts of a writer's last input, so that even a cold function sends only new ones.
type index struct {
	// Mark is the sequence of the mark that began the generation.
	Mark   uint64   `json:"mark"`
	Hashes []string `json:"hashes"`
}

type mark struct {
	// NextEvent is the first sequence of the log that needs no earlier generation.
	NextEvent uint64 `json:"nextEvent"`
}

// StoreInput returns once all the parts are stored, or fails fast.
// Inputs with the same writer are expected to share most of their parts.
func (b *Bus) StoreInput(ctx context.Context, writer string, parts []Part) error {
	store := func(ctx context.Context) error { return b.storeInput(ctx, writer, parts) }
	return b.inputWrites.run(ctx, len(parts), store)
}

func (b *Bus) storeInput(ctx context.Context, writer string, parts []Part) error {
	stream, err := b.inputs.get(ctx, InputStream, b.js.Stream)
	if err != nil {
		return fmt.Errorf("open %s: %w", InputStream, err)
	}
	_, generation, err := lastValue[mark](ctx, stream, markSubject)
	if err != nil {
		return err
	}
	subject, next := indexPrefix+Token(writer), index{Mark: generation}
	for _, part := range parts {
		next.Hashes = append(next.Hashes, part.Hash)
	}
	missing, err := notInIndex(ctx, stream, subject, generation, parts)
	switch {
	case err != nil:
	case len(missing) > fewParts:
		err = b.storeMany(ctx, stream, missing, next)
	default:
		err = publish(ctx, b, missing, partMessage)
	}
	if err != nil {
		return err
	}
	return b.putValue(ctx, subject, next)
}

// storeMany takes turns with other writers, and leaves out what the last one stored. After
// a start, every registrar would otherwise encode and send the whole snapshot at once.
func (b *Bus) storeMany(ctx context.Context, stream jetstream.Stream, parts []Part, all index) error {
	select {
	case b.storingMany <- struct{}{}:
		defer func() { <-b.storingMany }()
	case <-time.After(readTimeout):
		return errHistorySlow
	}
	missing, err := notInIndex(ctx, stream, sharedIndexSubject, all.Mark, parts)
	if err == nil {
		err = publish(ctx, b, missing, partMessage)
	}
	if err != nil || len(missing) <= fewParts {
		return err
	}
	return b.putValue(ctx, sharedIndexSubject, all)
}

// notInIndex returns the parts that an index does not show to be stored in this generation.
func notInIndex(
	ctx context.Context, stream jetstream.Stream, subject string, generation uint64, parts []Part,
) ([]Part, error) {
	last, _, err := lastValue[index](ctx, stream, subject)
	if err != nil || last.Mark != generation {
		return parts, err
	}
	return slices.DeleteFunc(slices.Clone(parts), func(p Part) bool { return slices.Contains(last.Hashes, p.Hash) }), nil
}

func partMessage(part Part) (*nats.Msg, error) {
	data, err := part.Encode()
	if err != nil {
		return nil, err
	}
	stored := event.New(part.Hash, string(Reconcile), InputStored, "", time.Now(), json.RawMessage(data))
	return message(partPrefix+part.Hash, stored)
}

// ErrNoPart means that a part of an input is not stored.
var ErrNoPart = errors.New("its input is no longer stored")

// InputPart returns the [InputStored] with the given hash.
func (b *Bus) InputPart(ctx context.Context, hash string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	stream, err := b.inputs.get(ctx, InputStream, b.js.Stream)
	var msg *jetstream.RawStreamMsg
	if err == nil {
		msg, err = stream.GetLastMsgForSubject(ctx, partPrefix+Token(hash))
	}
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, ErrNoPart
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", InputStream, err)
	}
	return msg.Data, nil
}

// trimInputs starts a generation when the stream is half full, or as old as the
// log may get. It drops the one before when the log has moved past it, or when
// the stream is nearly full, and then also deletes the events that need it.
func (k *Keeper) trimInputs(ctx context.Context, events, inputs jetstream.Stream) error {
	log, parts, limit := events.CachedInfo().State, inputs.CachedInfo().State, inputs.CachedInfo().Config.MaxBytes
	fuller := func(percent int64) bool { return limit > 0 && int64(parts.Bytes) > limit/100*percent }
	old := k.storage.MaxAge > 0 && parts.Msgs > 1 && time.Since(parts.FirstTime) > k.storage.MaxAge
	if !old && !fuller(45) {
		return nil
	}
	last, sequence, err := lastValue[mark](ctx, inputs, markSubject)
	switch {
	case err != nil:
		return err
	case sequence <= parts.FirstSeq:
		return k.bus.putValue(ctx, markSubject, mark{NextEvent: log.LastSeq + 1})
	case log.FirstSeq >= last.NextEvent || log.Msgs == 0:
	case !fuller(90):
		return nil
	default:
		if err := events.Purge(ctx, jetstream.WithPurgeSequence(last.NextEvent)); err != nil {
			return err
		}
	}
	return inputs.Purge(ctx, jetstream.WithPurgeSequence(sequence))
}

// lastValue returns the zero value and sequence if the subject holds nothing readable.
func lastValue[T index | mark](
	ctx context.Context, stream jetstream.Stream, subject string,
) (value T, sequence uint64, err error) {
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return value, 0, nil
	}
	if err != nil {
		return value, 0, fmt.Errorf("read %s: %w", subject, err)
	}
	if json.Unmarshal(msg.Data, &value) == nil {
		sequence = msg.Sequence
	}
	return value, sequence, nil
}

func (b *Bus) putValue(ctx context.Context, subject string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = b.js.Publish(ctx, subject, data)
	}
	return err
}
